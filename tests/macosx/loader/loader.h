// Emulates xnu for one Mach-O program, as a Linux program under QEMU. It shares no code or constant
// with platform/macosx, and where 10.4 and 10.5 differ it takes the stricter.
#ifndef TESTS_MACOSX_LOADER_LOADER_H_
#define TESTS_MACOSX_LOADER_LOADER_H_

#include <poll.h>
#include <signal.h>
#include <ucontext.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ctime>

namespace loader {

using Word = uintptr_t;
inline constexpr bool kIs64Bit = sizeof(Word) == 8;
inline constexpr Word kPageSize = 4096;

// Replaces each `sc` in memory. No PowerPC can execute it.
inline constexpr uint32_t kSystemCallTrap = 0x00000002;

// Fills registers and memory whose values xnu leaves undefined.
inline constexpr auto kPoison = static_cast<Word>(0xdeadbeefdeadbeef);

// The Mac to emulate.
struct Machine {
  bool has_altivec;
  bool is_g5;
  int max_threads;
};
inline Machine machine;

// Ends the run with status 125: the program did something that would fail on a Mac.
[[noreturn, gnu::format(printf, 1, 2)]] void Refuse(const char* format, ...);

template <class T>
T Peek(Word address) {
  T value;
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

template <class T>
void Poke(Word address, T value) {
  std::memcpy(reinterpret_cast<void*>(address), &value, sizeof value);
}

// The interrupted program's registers. Changes take effect when it resumes.
class Registers {
 public:
  explicit Registers(ucontext_t& context) : context_(context) {}

#ifdef __powerpc64__
  mcontext_t& all() const { return context_.uc_mcontext; }
  Word& operator[](int number) const { return all().gp_regs[number]; }
#else
  mcontext_t& all() const { return *context_.uc_mcontext.uc_regs; }
  Word& operator[](int number) const { return reinterpret_cast<Word*>(&all())[number]; }
#endif
  Word& pc() const { return (*this)[32]; }
  Word& ctr() const { return (*this)[35]; }
  Word& lr() const { return (*this)[36]; }
  Word& cr() const { return (*this)[38]; }
  sigset_t& blocked_signals() const { return context_.uc_sigmask; }

 private:
  ucontext_t& context_;
};

// threads.cpp -------------------------------------------------------------------------------------

struct ThreadState {
  Word pc;
  Word r[32];
  uint32_t vrsave;
};

// Reads the flavor, count and registers that lie in these bytes.
ThreadState ReadThreadState(Word address, size_t size);

[[noreturn]] void RunMainThread(const ThreadState& state);
bool StartThread(const ThreadState& state, const sigset_t& blocked_signals);

// Installs the one Linux handler, which serves every system call, fault and signal.
void Intercept(int linux_signal);

// macho.cpp ---------------------------------------------------------------------------------------

ThreadState LoadProgram(const char* path);
bool IsInPageZero(Word address);

// bsd.cpp, mach.cpp and sysctl.cpp ----------------------------------------------------------------

// The error, if there is one, has Linux's number.
struct Outcome {
  int error = 0;
  Word r3 = 0;
  Word r4 = 0;
};

inline Outcome From(intptr_t result) {
  return result == -1 ? Outcome{errno} : Outcome{0, static_cast<Word>(result)};
}

inline int Int(Word word) { return static_cast<int>(word); }
inline char* Pointer(Word word) { return reinterpret_cast<char*>(word); }

void ServeBsdCall(Registers r);
void ServeMachTrap(Registers r);
Outcome Sysctl(Registers r);
uint64_t ReadNumber(const char* path, const char* format);  // By a format with one %zu.

// sockets.cpp and terminal.cpp --------------------------------------------------------------------

Outcome Socket(Registers r);
Outcome Bind(Registers r);
Outcome SocketName(Registers r);
Outcome Accept(Registers r);
Outcome SetSocketOption(Registers r);
Outcome Select(Registers r);
ssize_t Write(int file, const void* bytes, size_t size);  // Honours SO_NOSIGPIPE.
Outcome Close(int file);

Outcome Control(Registers r);

// signals.cpp -------------------------------------------------------------------------------------

int LinuxSignal(Word darwin_signal);
Outcome SetAction(Registers r);
Outcome SetThreadMask(Registers r);
void ReturnFromSignal(Registers r);

void OnSignal(int linux_signal, const siginfo_t& info, Registers r);
void RaiseDeferredSignals();

// ppoll(), which fails if a signal comes first. As in xnu, that includes one sent since the trap.
int Wait(pollfd* files, size_t count, const timespec* timeout, Registers r);

// While this lives, a signal may end a wait inside the loader, as it would one inside xnu.
class Interruptible {
 public:
  explicit Interruptible(Registers r);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

 private:
  sigset_t before_;
};

}  // namespace loader

#endif  // TESTS_MACOSX_LOADER_LOADER_H_
