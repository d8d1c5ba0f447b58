#ifndef TOOLS_ULLM_COMMANDS_CHAT_CONSOLE_H_
#define TOOLS_ULLM_COMMANDS_CHAT_CONSOLE_H_

#include <optional>
#include <string>
#include <string_view>

#include "tools/console/line_reader.h"
#include "tools/console/word_wrap.h"
#include "tools/ullm/common/generation.h"

namespace ullm::cli {

inline constexpr std::string_view kBlanks = " \t\n";

// The user's side of a chat. With a person at a terminal it prompts, wraps lines and catches
// Ctrl-C; with piped input it adds nothing. Editing a line is left to the terminal, or to rlwrap.
class ChatConsole {
 public:
  ChatConsole();

  bool interactive() const { return interactive_; }
  bool output_failed() const { return output_failed_; }

  // The next message or command that is not blank. Nothing when the user has left.
  std::optional<std::string> Read();

  // Generating with these shows a reply as it comes. They hold until EndReply().
  Callbacks BeginReply();
  void EndReply();

  // Ends a line that a reply left open, before something else is said.
  void BreakLine();

  // An aside, for a person only.
  void Remark(std::string_view text) const;

 private:
  std::optional<std::string> ReadLine(std::string_view prompt);
  std::optional<std::string> ReadTyped();
  void Show(std::string_view text);

  bool interactive_;
  LineReader lines_;
  bool line_was_cut_ = false;
  PromptProgress progress_;
  WordWrap wrap_{0};
  bool line_is_open_ = false;
  bool output_failed_ = false;
};

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_CHAT_CONSOLE_H_
