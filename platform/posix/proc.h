#ifndef PLATFORM_POSIX_PROC_H_
#define PLATFORM_POSIX_PROC_H_

#include <string>
#include <string_view>

namespace ullm::platform {

// The value on the first "key: value" line near the top of one of Linux's /proc files. Empty if
// there is no such line or file.
std::string ProcValue(const char* path, std::string_view key);

}  // namespace ullm::platform

#endif  // PLATFORM_POSIX_PROC_H_
