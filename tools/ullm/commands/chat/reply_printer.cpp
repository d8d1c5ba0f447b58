#include "tools/ullm/commands/chat/reply_printer.h"

#include <utility>

#include "tools/console/console.h"
#include "tools/ullm/common/outcome_json.h"
#include "ullm/base/format.h"
#include "ullm/base/utf8.h"

namespace ullm::cli {

Callbacks ReplyPrinter::Begin() {
  RestartWrap();
  Callbacks callbacks;
  callbacks.on_text = [this](std::string_view text) {
    EndThinking();
    if (mode_ != Mode::kJsonLines) Show(wrap_.Push(PrintableText(text)));
  };
  callbacks.on_thinking = [this](std::string_view text) {
    is_thinking_ = true;
    PrintPrompt(Paint(Style::kDim, PrintableText(text), platform::kStandardError));
  };
  callbacks.on_forget = [this](size_t turns) { NoteForgotten(turns); };
  callbacks.on_progress = [this](size_t done, size_t total) {
    if (interactive_ && !line_is_open_) progress_.Update(done, total);
  };
  return callbacks;
}

void ReplyPrinter::End(const Outcome& reply) {
  progress_.Clear();
  EndThinking();
  Show(mode_ == Mode::kJsonLines ? JsonLine(reply) : wrap_.Flush() + '\n');
}

void ReplyPrinter::BreakLine() {
  EndThinking();
  if (!interactive_) return;
  Show(wrap_.Flush());
  if (std::exchange(line_is_open_, false)) PrintStatus("");
  RestartWrap();
}

void ReplyPrinter::NoteForgotten(size_t turns) {
  BreakLine();
  PrintNotice(Format("the context is full, so the model forgets {}", Count(turns, "old turn")));
}

void ReplyPrinter::RestartWrap() {
  const bool wraps =
      mode_ == Mode::kWrapped && interactive_ && platform::IsTerminal(platform::kStandardOutput);
  wrap_ = WordWrap(wraps ? static_cast<size_t>(platform::TerminalColumns(platform::kStandardOutput))
                         : 0);
}

void ReplyPrinter::Show(std::string_view text) {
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
