#include "platform/platform.h"

namespace ullm::platform {

void RandomBytes(std::span<std::byte> into) {
  static const Handle source = OpenForReading("/dev/urandom");
  while (!into.empty()) {
    const size_t count = Read(source, into);
    if (count == 0) throw SystemError("/dev/urandom is empty");
    into = into.subspan(count);
  }
}

std::optional<std::string> StateFolder() {
  // The XDG specification says to ignore a relative path.
  auto chosen = Environment("XDG_STATE_HOME");
  if (chosen && chosen->starts_with('/')) return chosen;
  const std::string home = Environment("HOME").value_or("");
  if (home.empty()) return std::nullopt;
  const bool is_mac = SystemName().starts_with("Darwin");
  return home + (is_mac ? "/Library/Application Support" : "/.local/state");
}

}  // namespace ullm::platform
