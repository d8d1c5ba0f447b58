// Darwin's error numbers. Those in <cerrno> are Linux's, which differ from 11 on.
#ifndef PLATFORM_MACOSX_KERNEL_ERRORS_H_
#define PLATFORM_MACOSX_KERNEL_ERRORS_H_

#include "platform/macosx/kernel/trap.h"

namespace ullm::darwin {

inline constexpr int kInterrupted = 4;
inline constexpr int kFileExists = 17;
inline constexpr int kInvalidArgument = 22;
inline constexpr int kTooManyFilesInSystem = 23;
inline constexpr int kTooManyFiles = 24;
inline constexpr int kWouldBlock = 35;
inline constexpr int kNotSupported = 45;

// Returns the call's value, or throws SystemError if it failed.
Word Check(Result result);

}  // namespace ullm::darwin

#endif  // PLATFORM_MACOSX_KERNEL_ERRORS_H_
