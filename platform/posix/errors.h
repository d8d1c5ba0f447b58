#ifndef PLATFORM_POSIX_ERRORS_H_
#define PLATFORM_POSIX_ERRORS_H_

#include <cerrno>
#include <system_error>

#include "platform/platform.h"

namespace ullm::platform {

[[noreturn]] inline void ThrowErrno() { throw SystemError(std::generic_category().message(errno)); }

// Returns the result of a system call, or throws if it failed.
inline int Check(int result) {
  if (result < 0) ThrowErrno();
  return result;
}

}  // namespace ullm::platform

#endif  // PLATFORM_POSIX_ERRORS_H_
