// Darwin's error numbers. Those in <cerrno> are Linux's, which differ from 11 on.
#ifndef PLATFORM_MACOSX_KERNEL_ERRORS_H_
#define PLATFORM_MACOSX_KERNEL_ERRORS_H_

#include <string>

namespace ullm::darwin {

inline constexpr int kInterrupted = 4;
inline constexpr int kInvalidArgument = 22;
inline constexpr int kNotSupported = 45;

std::string DescribeError(int number);

}  // namespace ullm::darwin

#endif  // PLATFORM_MACOSX_KERNEL_ERRORS_H_
