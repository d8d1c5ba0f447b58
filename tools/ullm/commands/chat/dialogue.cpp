// A chat's two sides on standard input and output.
#include <utility>

#include "platform/platform.h"
#include "tools/ullm/commands/chat/chat.h"
#include "ullm/base/error.h"
#include "ullm/base/utf8.h"

namespace ullm::cli {
namespace {

constexpr std::string_view kFence = R"(""")";

bool IsClosed(std::string_view text) {
  return text.size() >= 2 * kFence.size() && text.ends_with(kFence);
}

// A line such as `"""Docstring""" explained` only quotes something.
bool OpensFence(std::string_view text) {
  return text.starts_with(kFence) &&
         (IsClosed(text) || text.find(kFence, kFence.size()) == std::string_view::npos);
}

Input Unfence(std::string_view text) {
  text = text.substr(kFence.size(), text.size() - 2 * kFence.size());
  if (text.starts_with('\n')) text.remove_prefix(1);
  if (text.ends_with('\n')) text.remove_suffix(1);
  return {std::string(text), true};
}

}  // namespace

MessageReader::MessageReader(LineEditor::Hooks hooks, SizeCheck check)
    : interactive_(platform::IsTerminal(platform::kStandardInput)),
      idle_(hooks.idle),
      check_(std::move(check)) {
  if (interactive_) platform::CatchInterrupts();
  if (LineEditor::IsSupported()) editor_.emplace(std::move(hooks));
}

std::optional<Input> MessageReader::Read() {
  if (interactive_) PrintStatus("");
  while (std::optional<Input> input = interactive_ ? ReadTyped() : ReadPiped()) {
    if (std::exchange(line_was_cut_, false)) {
      PrintNotice(
          Format("the terminal cut a line at {} bytes, so nothing was sent; pipe it in, or "
                 "break it up between {} marks",
                 platform::CanonicalLineLimit() - 1, kFence));
    } else if (input->text.find_first_not_of(kBlanks) != std::string::npos) {
      return input;
    }
  }
  return std::nullopt;
}

bool MessageReader::TakeInterrupt() {
  return editor_ ? editor_->TakeInterrupt() : platform::TakeInterrupt();
}

// One line, several that end in a backslash, or all that lies between two fences.
std::optional<Input> MessageReader::ReadTyped() {
  std::optional<std::string> text = ReadLine("> ");
  if (!text) return std::nullopt;
  const bool fenced = OpensFence(*text);
  while (fenced ? !IsClosed(*text) : text->ends_with('\\')) {
    const std::optional<std::string> line = ReadLine(". ");
    if (!line && editor_ && editor_->interrupted()) return Input{};
    if (!line) return std::nullopt;
    if (!fenced) text->pop_back();
    *text += (text->empty() ? "" : "\n") + *line;
  }
  if (fenced) return Unfence(*text);
  if (text->ends_with('\n')) text->pop_back();
  return Input{*text};
}

std::optional<Input> MessageReader::ReadPiped() {
  if (unfenced_.empty()) {
    std::optional<std::string> text = lines_.Next(check_);
    if (!text) return std::nullopt;
    if (!OpensFence(*text)) return Input{*text};
    unfenced_ = {*text};
    while (!IsClosed(*text)) {
      const std::optional<std::string> line = lines_.Next(check_);
      if (!line) break;
      AppendChecked(*text, '\n' + *line, check_);
      unfenced_.push_back(*line);
    }
    if (IsClosed(*text)) {
      unfenced_.clear();
      return Unfence(*text);
    }
    PrintNotice(Format("a {} is never closed, so each line from there is a message", kFence));
  }
  Input input = {std::move(unfenced_.front())};
  unfenced_.pop_front();
  return input;
}

std::optional<std::string> MessageReader::ReadLine(std::string_view prompt) {
  if (editor_) return editor_->ReadLine(prompt);
  // A Ctrl-C that came as the last reply ended was meant for that reply.
  platform::TakeInterrupt();
  platform::ExitOnInterrupt();
  PrintPrompt(Paint(Style::kAccent, prompt, platform::kStandardError));
  while (platform::WaitForInput(0) == platform::TerminalEvent::kTimeout && idle_()) {
  }
  std::optional<std::string> line = lines_.Next({});
  platform::CatchInterrupts();
  if (!line) PrintStatus("");
  // A terminal drops the rest of a line that fills its buffer, and does not say so.
  if (line && line->size() + 1 >= platform::CanonicalLineLimit()) line_was_cut_ = true;
  return line;
}

void ReplyPrinter::Show(const Delta& delta) {
  if (!delta.thinking.empty()) {
    is_thinking_ = true;
    PrintPrompt(Paint(Style::kDim, PrintableText(delta.thinking), platform::kStandardError));
  }
  if (delta.text.empty()) return;
  EndThinking();
  if (!json_lines_) Write(wrap_.Push(PrintableText(delta.text)));
}

void ReplyPrinter::End(const Outcome& reply) {
  progress_.reset();
  EndThinking();
  Write(json_lines_ ? JsonLine(reply) : wrap_.Flush() + '\n');
}

void ReplyPrinter::BreakLine() {
  EndThinking();
  if (!interactive_) return;
  Write(wrap_.Flush());
  if (std::exchange(line_is_open_, false)) PrintStatus("");
  Begin();
}

void ReplyPrinter::Begin() {
  wrap_ = WordWrap(wraps_ ? platform::TerminalSize(platform::kStandardOutput).columns : 0);
}

void ReplyPrinter::Write(std::string_view text) {
  if (text.empty()) return;
  output_failed_ = true;  // Stays set if Print() throws.
  Print(text);
  output_failed_ = false;
  line_is_open_ = !text.ends_with('\n');
}

void ReplyPrinter::EndThinking() {
  if (std::exchange(is_thinking_, false)) PrintStatus("");
}

}  // namespace ullm::cli
