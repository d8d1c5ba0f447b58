#include "tools/console/console.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "ullm/base/bytes.h"
#include "ullm/base/error.h"
#include "ullm/base/utf8.h"
#include "ullm/text/unicode.h"

namespace ullm::cli {
namespace {

// A transient line is wiped with spaces, which any terminal understands.
std::string transient_eraser;

void WriteToStandardError(std::string_view text) noexcept {
  try {
    platform::WriteAll(platform::kStandardError, AsBytes(text));
  } catch (const std::exception&) {
    return;  // There is no other place to report this.
  }
}

bool TakesColour(platform::Handle destination) {
  return platform::IsTerminal(destination) &&
         platform::Environment("NO_COLOR").value_or("").empty() &&
         platform::Environment("TERM") != "dumb";
}

constexpr double kSecondsBetweenRedraws = 0.1;
constexpr double kSecondsBetweenLines = 5;
constexpr double kSecondsBeforeEstimate = 1;

std::string FormatDuration(double seconds) {
  const auto whole = static_cast<uint64_t>(seconds) + 1;
  if (whole < 60) return Format("{} s", whole);
  if (whole < 3600) return Format("{} min {} s", whole / 60, whole % 60);
  return Format("{} h {} min", whole / 3600, whole / 60 % 60);
}

constexpr size_t kLongestWord = 20;

}  // namespace

void Print(std::string_view text) {
  ClearTransient();
  try {
    platform::WriteAll(platform::kStandardOutput, AsBytes(text));
  } catch (const platform::SystemError& error) {
    Fail(Fault::kIo, "cannot write to standard output: {}", error.what());
  }
}

void PrintStatus(std::string_view line, Style style) {
  PrintPrompt(Paint(style, PrintableText(line), platform::kStandardError) + '\n');
}

void PrintPrompt(std::string_view text) {
  ClearTransient();
  WriteToStandardError(text);
}

void PrintNotice(std::string_view message) {
  std::string line = Format("ullm: {}", message);
  // File names may hold anything.
  std::ranges::replace_if(
      line, [](unsigned char byte) { return byte < 0x20 || byte == 0x7f; }, '?');
  PrintStatus(line);
}

platform::WindowSize Window() {
  const platform::WindowSize size = platform::TerminalSize(platform::kStandardError);
  return {size.rows > 0 ? size.rows : 24, size.columns > 0 ? size.columns : 80};
}

void ShowTransient(std::string_view line) {
  // A line that wrapped could not be drawn over.
  line = line.substr(0, Window().columns - 1);
  const size_t width = std::max(transient_eraser.size(), line.size() + 2) - 2;
  transient_eraser = Format("\r{:{}}\r", "", width);
  WriteToStandardError(Format("\r{:{}}", line, width));
}

void ClearTransient() noexcept { WriteToStandardError(std::exchange(transient_eraser, {})); }

std::string Paint(Style style, std::string_view text, platform::Handle destination) {
  constexpr std::string_view kCodes[] = {"", "2", "1;36"};  // In the order of Style.
  if (style == Style::kPlain || !TakesColour(destination)) return std::string(text);
  return Format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<size_t>(style)], text);
}

Progress::Progress(std::string label)
    : label_(std::move(label)),
      on_terminal_(platform::IsTerminal(platform::kStandardError)),
      started_(platform::MonotonicSeconds()),
      next_due_(on_terminal_ ? started_ : started_ + kSecondsBetweenLines) {}

Progress::~Progress() { ClearTransient(); }

void Progress::Update(uint64_t done, uint64_t total, std::string_view detail) {
  const double now = platform::MonotonicSeconds();
  if (now < next_due_ || total == 0) return;
  next_due_ = now + (on_terminal_ ? kSecondsBetweenRedraws : kSecondsBetweenLines);

  const double share = static_cast<double>(done) / static_cast<double>(total);
  const double elapsed = now - started_;
  std::string line = label_ + (done == 0 ? "..." : Format(": {}%", static_cast<int>(share * 100)));
  if (done > 0 && done < total && elapsed >= kSecondsBeforeEstimate) {
    line += Format(", {} left", FormatDuration(elapsed / share - elapsed));
  }
  if (!detail.empty()) line += Format(", {}", detail);

  if (on_terminal_) {
    ShowTransient(line);
  } else {
    PrintStatus(line);
  }
}

std::string WordWrap::Push(std::string_view text) {
  if (columns_ == 0) return std::string(text);
  std::string shown;
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    if (character.code == '\n') {
      shown += Flush() + '\n';
      column_ = 0;
    } else {
      if (character.code == ' ' && !held_.ends_with(' ')) shown += Flush();
      const size_t width = character.code == '\t' ? kTabWidth - (column_ + held_width_) % kTabWidth
                                                  : CellWidth(character.code);
      Place(text.substr(0, character.size), width, shown);
    }
    text.remove_prefix(character.size);
  }
  return shown;
}

std::string WordWrap::Flush() {
  column_ += std::exchange(held_width_, 0);
  return std::exchange(held_, {});
}

void WordWrap::Place(std::string_view character, size_t width, std::string& shown) {
  held_ += character;
  held_width_ += width;
  // The last column stays empty: terminals differ on when a full line wraps.
  if (column_ + held_width_ >= columns_) {
    const size_t spaces = std::min(held_.find_first_not_of(' '), held_.size());
    held_.erase(0, spaces);
    held_width_ -= spaces;
    shown += '\n';
    column_ = 0;
  }
  if (!held_.starts_with(' ') || column_ + kLongestWord < columns_) shown += Flush();
}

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
