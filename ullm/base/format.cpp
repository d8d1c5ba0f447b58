// {fmt}'s engine, and the text of messages.
#define FMT_HEADER_ONLY
// Keeps {fmt} away from std::locale, which the Mac OS X builds lack.
#define FMT_STATIC_THOUSANDS_SEPARATOR ','

#include <fmt/format.h>

#include "ullm/base/error.h"

namespace ullm {

std::string FormatErased(fmt::string_view format, fmt::format_args arguments) {
  return fmt::vformat(format, arguments);
}

std::string FormatBytes(uint64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size < 1e3) return Format("{} B", bytes);
  if (size < 1e6) return Format("{:.1f} kB", size / 1e3);
  if (size < 1e9) return Format("{:.1f} MB", size / 1e6);
  return Format("{:.1f} GB", size / 1e9);
}

std::string Quote(std::string_view text) {
  constexpr size_t kLongest = 80;
  std::string quoted = "'";
  for (const char c : text.substr(0, kLongest)) {
    const unsigned byte = static_cast<unsigned char>(c);
    quoted += byte < 0x20 || byte > 0x7e ? Format("\\x{:02x}", byte) : std::string(1, c);
  }
  return quoted + (text.size() > kLongest ? "...'" : "'");
}

}  // namespace ullm
