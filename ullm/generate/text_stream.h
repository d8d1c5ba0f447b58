// From generated tokens to text, and what ends it.
#ifndef ULLM_GENERATE_TEXT_STREAM_H_
#define ULLM_GENERATE_TEXT_STREAM_H_

#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ullm/base/utf8.h"
#include "ullm/generate/tools.h"
#include "ullm/text/tokenizer.h"

namespace ullm {

struct StopRules {
  size_t max_tokens = std::numeric_limits<size_t>::max();  // New ones.
  std::vector<std::string> texts = {};  // Left out of the text. They also match special tokens.
  bool ignore_ends = false;             // Go on past the tokens that end a text or a turn.
};

enum class StopReason : uint8_t {
  kEndToken,
  kStopText,
  kMaxTokens,
  kContextFull,
  kCancelled,
  kToolCalls
};

constexpr std::string_view NameOf(StopReason reason) {
  constexpr std::string_view kNames[] = {"end_token",    "stop_text", "max_tokens",
                                         "context_full", "cancelled", "tool_calls"};
  return kNames[static_cast<size_t>(reason)];
}

// A stop string that is empty, or is not UTF-8, is an Error.
void CheckStopTexts(const std::vector<std::string>& stops);

// Passes a stream of text on, up to the first stop string. Text that may turn out to begin one is
// held back until that is settled, so no part of a stop string ever gets out.
class StopFilter {
 public:
  explicit StopFilter(const std::vector<std::string>& stops) { Add(stops); }
  void Add(const std::vector<std::string>& stops);  // Checks them.

  // Each returns the text that is now free to go. `hidden` text can match, but is never returned.
  std::string Push(std::string_view text, bool hidden = false);
  std::string Finish() { return Release(held_.size()); }

  bool stopped() const { return match_.has_value(); }
  size_t match() const { return *match_; }           // Which of the strings stopped it.
  const std::string& rest() const { return rest_; }  // What came after that string.

 private:
  bool MayBeginStop(std::string_view text) const;
  std::string Release(size_t size);

  std::vector<std::string> stops_;
  std::string held_;
  std::vector<bool> hidden_;  // For each byte of `held_`.
  std::optional<size_t> match_;
  std::string rest_;
};

// How generated tokens are to be read. The defaults suit free text.
struct TextFormat {
  bool starts_text = false;                   // For the first token; see Tokenizer::Decode().
  std::vector<std::string> end_markers = {};  // These end the text, however they are tokenised.
  bool may_think = false;                     // The text may open with <think>...</think>.
  bool is_thinking = false;                   // The prompt ends in <think>.
  const CallSyntax* call_syntax = nullptr;    // How the model calls tools, if it does.
};

// What a generation has added since it was last asked. Text is whole UTF-8 characters, which may be
// controls.
struct Delta {
  std::string thinking;  // What a model thinks before its reply.
  std::string text;
  std::vector<ToolCallDelta> calls = {};
};

// Turns generated tokens into text, up to the first stop string, with thinking and calls set apart.
class TextStream {
 public:
  // `tokenizer` must outlive it.
  TextStream(const Tokenizer& tokenizer, const TextFormat& format, const StopRules& stop,
             std::optional<CallReader> calls = {});

  // Returns why the text has ended, if it has.
  std::optional<StopReason> Push(Token token);

  void Finish();  // Lets out what was held back.
  Delta Take() { return std::exchange(delta_, {}); }

 private:
  enum class Phase : uint8_t { kOpening, kThinking, kClosed, kAnswer };

  void Route(std::string text, bool hidden);
  void Emit(std::string_view text, bool hidden);

  const Tokenizer& tokenizer_;
  bool starts_text_;
  size_t stop_texts_;
  Phase phase_;
  Utf8Stream characters_;
  std::string opening_;  // What may yet be <think>.
  StopFilter thinking_;
  std::optional<CallReader> calls_;
  StopFilter stops_;  // The stop texts, and then the end markers.
  Delta delta_;
};

}  // namespace ullm

#endif  // ULLM_GENERATE_TEXT_STREAM_H_
