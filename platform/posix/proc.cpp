#include "platform/posix/proc.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace ullm::platform {

std::string ProcValue(const char* path, std::string_view key) {
  const int file = open(path, O_RDONLY);
  if (file < 0) return {};
  std::array<char, 4096> buffer{};
  const ssize_t size = read(file, buffer.data(), buffer.size());
  close(file);

  constexpr std::string_view kBlanks = " \t";
  std::string_view text(buffer.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos || !line.starts_with(key)) continue;
    if (line.find_first_not_of(kBlanks, key.size()) != colon) continue;
    return std::string(
        line.substr(std::min(line.size(), line.find_first_not_of(kBlanks, colon + 1))));
  }
  return {};
}

}  // namespace ullm::platform
