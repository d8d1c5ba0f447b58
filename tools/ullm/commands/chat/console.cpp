#include "tools/ullm/commands/chat/console.h"

#include <utility>

#include "platform/platform.h"
#include "tools/console/console.h"
#include "ullm/base/error.h"

namespace ullm::cli {
namespace {

constexpr std::string_view kFence = R"(""")";

// Linux's terminals silently drop whatever is typed or pasted on a line past this many bytes.
constexpr size_t kTerminalLineLimit = 4095;

WordWrap WrapForOutput() {
  if (!platform::IsTerminal(platform::kStandardOutput)) return WordWrap(0);
  return WordWrap(static_cast<size_t>(platform::TerminalColumns(platform::kStandardOutput)));
}

}  // namespace

ChatConsole::ChatConsole() : interactive_(platform::IsTerminal(platform::kStandardInput)) {
  if (interactive_) platform::CatchInterrupts();
}

std::optional<std::string> ChatConsole::Read() {
  if (interactive_) PrintStatus("");
  while (std::optional<std::string> message = interactive_ ? ReadTyped() : lines_.Next()) {
    if (std::exchange(line_was_cut_, false)) {
      PrintNotice(
          Format("the terminal cut a line at {} bytes, so nothing was sent; pipe it in, or "
                 "break it up between {} marks",
                 kTerminalLineLimit, kFence));
    } else if (message->find_first_not_of(kBlanks) != std::string::npos) {
      return message;
    }
  }
  if (interactive_) PrintStatus("");
  return std::nullopt;
}

std::optional<std::string> ChatConsole::ReadLine(std::string_view prompt) {
  platform::ExitOnInterrupt();
  PrintPrompt(Paint(Style::kAccent, prompt, platform::kStandardError));
  std::optional<std::string> line = lines_.Next();
  platform::TakeInterrupt();  // One that came as the last reply ended was meant for that reply.
  platform::CatchInterrupts();
  if (line && line->size() == kTerminalLineLimit) line_was_cut_ = true;
  return line;
}

// One line, or several that end in a backslash, or all that lies between two fences.
std::optional<std::string> ChatConsole::ReadTyped() {
  std::optional<std::string> text = ReadLine("> ");
  if (!text) return std::nullopt;
  const bool fenced = text->starts_with(kFence);
  if (fenced) text->erase(0, kFence.size());

  while (fenced ? !text->ends_with(kFence) : text->ends_with('\\')) {
    const std::optional<std::string> line = ReadLine(". ");
    if (!line) return std::nullopt;
    if (!fenced) text->pop_back();
    *text += (text->empty() ? "" : "\n") + *line;
  }
  if (fenced) text->resize(text->size() - kFence.size());
  if (text->ends_with('\n')) text->pop_back();
  return text;
}

Callbacks ChatConsole::BeginReply() {
  Callbacks callbacks;
  callbacks.on_text = [this](std::string_view text) { Show(wrap_.Push(text)); };
  callbacks.on_forget = [this](size_t turns) {
    BreakLine();
    PrintNotice(Format("the context is full, so the model forgets {}", Count(turns, "old turn")));
  };
  if (interactive_) {
    wrap_ = WrapForOutput();
    callbacks.on_progress = [this](size_t done, size_t total) { progress_.Update(done, total); };
    callbacks.cancelled = platform::TakeInterrupt;
  }
  return callbacks;
}

void ChatConsole::EndReply() {
  progress_.Clear();
  Show(wrap_.Flush());
  Show("\n");
}

void ChatConsole::BreakLine() {
  if (!interactive_) return;
  Show(wrap_.Flush());
  if (std::exchange(line_is_open_, false)) PrintStatus("");
  wrap_ = WrapForOutput();
}

void ChatConsole::Remark(std::string_view text) const {
  if (interactive_) PrintStatus(Paint(Style::kDim, text, platform::kStandardError));
}

void ChatConsole::Show(std::string_view text) {
  if (text.empty()) return;
  output_failed_ = true;  // Unless this returns.
  Print(text);
  output_failed_ = false;
  line_is_open_ = !text.ends_with('\n');
}

}  // namespace ullm::cli
