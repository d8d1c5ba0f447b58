// The POSIX calls that common/ is written in, from the C library or else from macosx/darwin.h.
#ifndef PLATFORM_COMMON_POSIX_H_
#define PLATFORM_COMMON_POSIX_H_

#include <cerrno>
#include <cstring>

#include "platform/platform.h"

#ifdef ULLM_OWN_RUNTIME
#include "platform/macosx/darwin.h"
#else
#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#endif

#if defined(__APPLE__) || defined(ULLM_OWN_RUNTIME)
#define ULLM_DARWIN
#endif

namespace ullm::platform {

#ifdef ULLM_DARWIN
inline constexpr bool kIsDarwin = true;
#else
inline constexpr bool kIsDarwin = false;
#endif

inline std::atomic<int> interrupted{0};  // Set by a caught Ctrl-C.

[[noreturn]] inline void ThrowErrno() { throw SystemError(strerror(errno)); }

// Returns the result of a system call, or throws if it failed.
inline int Check(int result) {
  if (result < 0) ThrowErrno();
  return result;
}

}  // namespace ullm::platform

#endif  // PLATFORM_COMMON_POSIX_H_
