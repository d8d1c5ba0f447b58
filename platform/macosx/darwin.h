// The part of Darwin's C library that common/ uses, as calls into the kernel. Every number and
// layout is the same in 10.4 and 10.5. These names hide those of the toolchain's Linux headers.
#ifndef PLATFORM_MACOSX_DARWIN_H_
#define PLATFORM_MACOSX_DARWIN_H_

#include <sys/select.h>
#include <unistd.h>

#include <cerrno>

#include "platform/macosx/kernel.h"

#undef EAGAIN
#undef ENOTSUP
#undef FD_ISSET
#undef FD_SET
#undef _POSIX_VDISABLE

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
namespace ullm::platform {

// Errors. Those up to 34 but for 11 have Linux's numbers.
inline constexpr int EAGAIN = 35, ENOTSUP = 45;
std::string strerror(int number);

// Returns the call's value, or sets errno and returns -1. Arguments that are left out are zero.
template <class Value = int, class... Values>
Value Bsd(int number, Values... values) {
  const Result result = Trap(number, {ToWord(values)...});
  if (result.error != 0) errno = result.error;
  return static_cast<Value>(result.error != 0 ? -1 : result.value);
}

// Files and pages.
inline constexpr int O_RDONLY = 0, O_WRONLY = 1, O_NONBLOCK = 4, O_APPEND = 8, O_CREAT = 0x200,
                     O_EXCL = 0x800, F_SETFL = 4, F_FULLFSYNC = 51, LOCK_EX = 2, LOCK_NB = 4;
inline constexpr int PROT_NONE = 0, PROT_READ = 1, PROT_WRITE = 2, MAP_SHARED = 1, MAP_PRIVATE = 2,
                     MAP_FIXED = 0x10, MAP_ANON = 0x1000;

struct timespec {
  intptr_t tv_sec, tv_nsec;
};

// The one with 32-bit inode numbers, since 10.4 has no other.
struct stat {
  uint32_t st_dev, st_ino;
  uint16_t st_mode, st_nlink;
  uint32_t st_uid, st_gid, st_rdev;
  timespec st_atimespec, st_mtimespec, st_ctimespec;
  uint64_t st_size, blocks_and_flags[5];
};
static_assert(sizeof(struct stat) == (kIs64Bit ? 120 : 96));

inline ssize_t read(int file, void* into, size_t size) { return Bsd<ssize_t>(3, file, into, size); }
inline ssize_t write(int file, const void* at, size_t size) {
  return Bsd<ssize_t>(4, file, at, size);
}
inline int open(const char* path, int flags, int mode) { return Bsd(5, path, flags, mode); }
inline int close(int file) { return Bsd(6, file); }
inline int unlink(const char* path) { return Bsd(10, path); }
inline int readlink(const char* path, char* into, size_t size) { return Bsd(58, path, into, size); }
inline int munmap(void* pages, size_t size) { return Bsd(73, pages, size); }
inline int mprotect(void* pages, size_t size, int access) { return Bsd(74, pages, size, access); }
inline int fcntl(int file, int command, int value = 0) { return Bsd(92, file, command, value); }
inline int fsync(int file) { return Bsd(95, file); }
inline int fchown(int file, uid_t owner, gid_t group) { return Bsd(123, file, owner, group); }
inline int fchmod(int file, mode_t mode) { return Bsd(124, file, mode); }
inline int rename(const char* from, const char* to) { return Bsd(128, from, to); }
inline int flock(int file, int operation) { return Bsd(131, file, operation); }
inline int mkdir(const char* path, int mode) { return Bsd(136, path, mode); }
inline int stat(const char* path, struct stat* status) { return Bsd(188, path, status); }
inline int fstat(int file, struct stat* status) { return Bsd(189, file, status); }
int pipe(int* ends);

inline void* mmap(void* address, size_t size, int access, int flags, int file, int /*zero*/) {
  return reinterpret_cast<void*>(Bsd<intptr_t>(197, address, size, access, flags, file));
}

// In 32 bits the size takes two registers.
inline int ftruncate(int file, uint64_t size) {
  return Bsd(201, file, static_cast<Word>(kIs64Bit ? size : size >> 32), static_cast<Word>(size));
}

// Sockets. The network's byte order is this CPU's.
inline constexpr int AF_INET = 2, SOCK_STREAM = 1, SOL_SOCKET = 0xffff, SO_REUSEADDR = 4,
                     SO_NOSIGPIPE = 0x1022, IPPROTO_TCP = 6, TCP_NODELAY = 1, SHUT_WR = 1,
                     SOMAXCONN = 128;

struct sockaddr;
struct sockaddr_in {
  uint8_t sin_len = sizeof(sockaddr_in), sin_family;
  uint16_t sin_port;
  struct {
    uint32_t s_addr;
  } sin_addr;
  char sin_zero[8];
};

using fd_set = std::array<uint32_t, FD_SETSIZE / 32>;
inline void FD_SET(int file, fd_set* set) { (*set)[file / 32] |= 1U << file % 32; }
inline bool FD_ISSET(int file, fd_set* set) { return ((*set)[file / 32] >> file % 32 & 1) != 0; }

struct timeval {
  intptr_t tv_sec;
  int32_t tv_usec;
};

inline int accept(int listener, sockaddr*, socklen_t*) { return Bsd(30, listener); }
inline int getsockname(int file, sockaddr* at, socklen_t* size) { return Bsd(32, file, at, size); }
inline int socket(int family, int type, int /*zero*/) { return Bsd(97, family, type); }
inline int bind(int file, const sockaddr* at, size_t size) { return Bsd(104, file, at, size); }
inline int listen(int file, int backlog) { return Bsd(106, file, backlog); }
inline int shutdown(int file, int how) { return Bsd(134, file, how); }
int select(auto... arguments) { return Bsd(93, arguments...); }
int setsockopt(auto... arguments) { return Bsd(105, arguments...); }

// The process and its signals.
inline constexpr int SIGHUP = 1, SIGINT = 2, SIGQUIT = 3, SIGABRT = 6, SIGBUS = 10, SIGSEGV = 11,
                     SIGPIPE = 13, SIGTERM = 15, SIGTSTP = 18, SIGCONT = 19, SIGXFSZ = 25,
                     SIGWINCH = 28, SIG_BLOCK = 1, SIG_UNBLOCK = 2, SIG_SETMASK = 3;
inline constexpr int SA_SIGINFO = 0;  // Our trampoline gets the information anyway.
inline constexpr Word SIG_DFL = 0, SIG_IGN = 1;

using sigset_t = uint32_t;
inline void sigfillset(sigset_t* set) { *set = UINT32_MAX; }
inline void sigaddset(sigset_t* set, int signal) { *set |= 1U << (signal - 1); }

struct siginfo_t {
  int number_code_and_sender[6];
  void* si_addr;
};

struct sigaction {
  union {
    Word sa_handler;
    void (*sa_sigaction)(int, siginfo_t*, void*);
  };
  sigset_t sa_mask, sa_flags;
};

int sigaction(int signal, const struct sigaction* action, struct sigaction* old);
int pthread_sigmask(auto... arguments) { return Bsd(329, arguments...); }
int sysctl(auto... arguments) { return Bsd(202, arguments...); }
inline int getpid() { return Bsd(20); }
inline int getpgrp() { return Bsd(81); }
inline int raise(int signal) { return Bsd(37, getpid(), signal); }
[[noreturn]] void _exit(int status);
const char* getenv(std::string_view name);

// The result comes in a register. The pointer must not be null, although nothing is written to it.
inline uint32_t time(std::nullptr_t) { return Bsd<uint32_t>(116, std::array<Word, 2>().data()); }

// The terminal. A request to ioctl() holds the size of its argument.
inline constexpr Word ISTRIP = 0x20, INLCR = 0x40, IGNCR = 0x80, ICRNL = 0x100, IXON = 0x200,
                      ECHO = 8, ICANON = 0x100, IEXTEN = 0x400, VINTR = 8, VMIN = 16, VTIME = 17,
                      TCSANOW = 0, TIOCGWINSZ = 0x40087468, TIOCGPGRP = 0x40047477,
                      _POSIX_VDISABLE = 0xff;

struct termios {
  Word c_iflag, c_oflag, c_cflag, c_lflag;
  uint8_t c_cc[20];
  Word c_ispeed, c_ospeed;
};
static_assert(sizeof(termios) == (kIs64Bit ? 72 : 44));

struct winsize {
  uint16_t ws_row, ws_col, ws_xpixel, ws_ypixel;
};

inline int ioctl(int file, Word request, const void* data) { return Bsd(54, file, request, data); }
inline int tcgetattr(int file, termios* mode) {
  return ioctl(file, 0x40007413 | sizeof(termios) << 16, mode);
}
inline int tcsetattr(int file, int /*now*/, const termios* mode) {
  return ioctl(file, 0x80007414 | sizeof(termios) << 16, mode);
}

}  // namespace ullm::platform
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

#endif  // PLATFORM_MACOSX_DARWIN_H_
