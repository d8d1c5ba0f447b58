#include "tools/console/console.h"

#include <algorithm>

#include "ullm/base/byte_order.h"
#include "ullm/base/error.h"

namespace ullm::cli {
namespace {

// A transient line is wiped with spaces, which any terminal understands.
size_t transient_width = 0;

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

std::string_view CodeOf(Style style) {
  if (style == Style::kBold) return "1";
  return style == Style::kDim ? "2" : "1;36";
}

}  // namespace

void Print(std::string_view text) {
  ClearTransient();
  try {
    platform::WriteAll(platform::kStandardOutput, AsBytes(text));
  } catch (const platform::SystemError& error) {
    Fail(Fault::kIo, "cannot write to standard output: {}", error.what());
  }
}

void PrintStatus(std::string_view line) { PrintPrompt(Format("{}\n", line)); }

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

void ShowTransient(std::string_view line) {
  // A line that wrapped could not be drawn over.
  const int columns = platform::TerminalColumns(platform::kStandardError);
  line = line.substr(0, static_cast<size_t>(columns > 0 ? columns : 80) - 1);
  transient_width = std::max(transient_width, line.size());
  WriteToStandardError(Format("\r{:{}}", line, transient_width));
}

void ClearTransient() noexcept {
  if (transient_width == 0) return;
  constexpr std::string_view kSpaces = "                                ";
  WriteToStandardError("\r");
  while (transient_width > 0) {
    const std::string_view spaces = kSpaces.substr(0, transient_width);
    WriteToStandardError(spaces);
    transient_width -= spaces.size();
  }
  WriteToStandardError("\r");
}

std::string Paint(Style style, std::string_view text, platform::Handle destination) {
  if (!TakesColour(destination)) return std::string(text);
  return Format("\x1b[{}m{}\x1b[0m", CodeOf(style), text);
}

}  // namespace ullm::cli
