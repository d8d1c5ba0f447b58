#include "tools/console/input.h"

#include <array>
#include <bit>
#include <utility>

#include "platform/platform.h"
#include "ullm/base/bytes.h"
#include "ullm/base/error.h"
#include "ullm/base/utf8.h"

namespace ullm::cli {

void AppendChecked(std::string& text, std::string_view more, const SizeCheck& check) {
  const size_t before = text.size();
  text += more;
  if (check && std::bit_floor(text.size()) > before) check(text);
}

bool ReadMore(platform::Handle file, std::string_view name, std::string& text,
              const SizeCheck& check) {
  std::array<std::byte, 16384> chunk;
  size_t count = 0;
  try {
    count = platform::Read(file, chunk);
  } catch (const platform::SystemError& error) {
    Fail(Fault::kIo, "{}: cannot read it: {}", name, error.what());
  }
  AppendChecked(text, AsText(std::span(chunk).first(count)), check);
  return count > 0;
}

std::optional<std::string> LineReader::Next(const SizeCheck& check) {
  if (!std::exchange(started_, true)) DecodeStart();
  for (size_t searched = 0;;) {
    // A CR ends its line at once, so that nobody waits to see whether an LF follows.
    if (!buffer_.empty() && std::exchange(after_return_, false) && buffer_[0] == '\n') {
      buffer_.erase(0, 1);
    }
    if (const size_t end = buffer_.find_first_of("\r\n", searched); end != std::string::npos) {
      std::string line = buffer_.substr(0, end);
      after_return_ = buffer_[end] == '\r';
      buffer_.erase(0, end + 1);
      return line;
    }
    searched = buffer_.size();
    if (!Fill(check)) break;
  }
  if (buffer_.empty()) return std::nullopt;
  return std::exchange(buffer_, {});
}

bool LineReader::Fill(const SizeCheck& check) {
  ended_ = ended_ || !ReadMore(platform::kStandardInput, "standard input", buffer_, check);
  return !ended_;
}

void LineReader::DecodeStart() {
  Fill();
  // UTF-16 comes only from files, so reading all of it first delays no reply.
  if (IsUtf16(AsBytes(buffer_))) {
    while (Fill()) {
    }
  }
  buffer_ = InFile("standard input", [&] { return DecodeText(AsBytes(buffer_)).text; });
}

}  // namespace ullm::cli
