#ifndef TOOLS_ULLM_COMMANDS_CHAT_REPLY_PRINTER_H_
#define TOOLS_ULLM_COMMANDS_CHAT_REPLY_PRINTER_H_

#include <cstdint>
#include <string_view>

#include "tools/console/console.h"
#include "tools/ullm/common/status.h"
#include "ullm/generate/request.h"

namespace ullm::cli {

// Shows a chat's replies as they are written.
class ReplyPrinter {
 public:
  enum class Mode : uint8_t { kVerbatim, kWrapped, kJsonLines };

  // Progress is shown only to an `interactive` user.
  ReplyPrinter(Mode mode, bool interactive) : mode_(mode), interactive_(interactive) {}

  // The callbacks are valid until End().
  Callbacks Begin();
  void End(const Outcome& reply);

  // Ends a line that a reply left open, before a notice.
  void BreakLine();
  void NoteForgotten(size_t turns);

  bool output_failed() const { return output_failed_; }

 private:
  void RestartWrap();
  void Show(std::string_view text);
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

#endif  // TOOLS_ULLM_COMMANDS_CHAT_REPLY_PRINTER_H_
