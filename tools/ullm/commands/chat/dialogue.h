// A chat's two sides on standard input and output.
#ifndef TOOLS_ULLM_COMMANDS_CHAT_DIALOGUE_H_
#define TOOLS_ULLM_COMMANDS_CHAT_DIALOGUE_H_

#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "tools/console/editor.h"
#include "tools/console/input.h"
#include "tools/ullm/common/output.h"

namespace ullm::cli {

inline constexpr std::string_view kBlanks = " \t\n";

struct Input {
  std::string text;
  bool is_fenced = false;  // It was between """ marks, so it is not a command.
};

// Reads a chat's messages and commands from the line editor, a dumb terminal or a pipe.
class MessageReader {
 public:
  // At a terminal, Ctrl-C no longer ends the program from here on.
  MessageReader(LineEditor::Hooks hooks, SizeCheck check);

  bool interactive() const { return interactive_; }
  LineEditor* editor() { return editor_ ? &*editor_ : nullptr; }

  // The next input that is not blank. Empty when the user has left or the input has ended.
  std::optional<Input> Read();

  // Whether Ctrl-C was pressed since the last call or prompt.
  bool TakeInterrupt();

 private:
  std::optional<Input> ReadTyped();
  std::optional<Input> ReadPiped();
  std::optional<std::string> ReadLine(std::string_view prompt);

  bool interactive_;
  std::function<bool()> idle_;
  SizeCheck check_;
  std::optional<LineEditor> editor_;
  LineReader lines_;
  std::deque<std::string> unfenced_;  // The lines after a piped """ that was never closed.
  bool line_was_cut_ = false;
};

// Shows a chat's replies as they are written.
class ReplyPrinter {
 public:
  enum class Mode : uint8_t { kVerbatim, kWrapped, kJsonLines };

  // Progress is shown only to an `interactive` user.
  ReplyPrinter(Mode mode, bool interactive) : mode_(mode), interactive_(interactive) {}

  void Begin() { RestartWrap(); }
  void ShowProgress(const Generation& generation);
  void Show(const Delta& delta);
  void End(const Outcome& reply);

  // Ends a line that a reply left open, before a notice.
  void BreakLine();

  bool output_failed() const { return output_failed_; }

 private:
  void RestartWrap();
  void Write(std::string_view text);
  void EndThinking();

  Mode mode_;
  bool interactive_;
  PromptProgress progress_;
  WordWrap wrap_{0};
  bool line_is_open_ = false;
  bool is_thinking_ = false;
  bool output_failed_ = false;
};

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_CHAT_DIALOGUE_H_
