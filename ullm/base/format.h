// {fmt}, with its engine compiled once, in format.cpp, instead of in every file that has a message.
#ifndef ULLM_BASE_FORMAT_H_
#define ULLM_BASE_FORMAT_H_

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace ullm {

std::string FormatErased(fmt::string_view format, fmt::format_args arguments);

template <class... Args>
std::string Format(fmt::format_string<const Args&...> format, const Args&... arguments) {
  return FormatErased(format, fmt::make_format_args(arguments...));
}

// "812 B", "1.8 MB", "4.2 GB".
std::string FormatBytes(uint64_t bytes);

// Text from a file, made safe for a message: quoted, cut short, and with control bytes escaped.
std::string Quote(std::string_view text);

}  // namespace ullm

#endif  // ULLM_BASE_FORMAT_H_
