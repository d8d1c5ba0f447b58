#include "tools/console/line_reader.h"

#include <array>
#include <utility>

#include "platform/platform.h"
#include "ullm/base/byte_order.h"
#include "ullm/base/error.h"
#include "ullm/text/text_file.h"

namespace ullm::cli {

std::optional<std::string> LineReader::Next() {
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
    if (!ReadMore()) break;
  }
  if (buffer_.empty()) return std::nullopt;
  return std::exchange(buffer_, {});
}

bool LineReader::ReadMore() {
  if (ended_) return false;
  std::array<std::byte, 4096> chunk;
  try {
    const size_t count = platform::Read(platform::kStandardInput, chunk);
    buffer_ += AsText(std::span(chunk).first(count));
    ended_ = count == 0;
  } catch (const platform::SystemError& error) {
    Fail(Fault::kIo, "cannot read standard input: {}", error.what());
  }
  return !ended_;
}

void LineReader::DecodeStart() {
  ReadMore();
  // Only a file is ever UTF-16, so no one is waiting for a reply while the rest is read.
  if (IsUtf16(AsBytes(buffer_))) {
    while (ReadMore()) {
    }
  }
  buffer_ = DecodeText(AsBytes(buffer_)).text;
}

}  // namespace ullm::cli
