// From a prompt to a stream of text.
#ifndef ULLM_GENERATE_GENERATE_H_
#define ULLM_GENERATE_GENERATE_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/generate/sampler.h"
#include "ullm/model/session.h"
#include "ullm/text/tokenizer.h"

namespace ullm {

struct StopRules {
  size_t max_tokens = std::numeric_limits<size_t>::max();  // New ones.
  std::vector<std::string> texts;                          // These are never passed on.
  bool ignore_ends = false;                                // Go on past end-of-text ids and BOS.
};

// Any of these may be left empty, and any may throw.
struct Callbacks {
  // The next stretch of text: never empty, whole UTF-8 characters, no controls but newline and tab.
  std::function<void(std::string_view text)> on_text;
  // Before each batch of a prompt, and after the last.
  std::function<void(size_t done, size_t total)> on_progress;
  // A conversation has dropped this many more of its oldest turns, to make room.
  std::function<void(size_t turns)> on_forget;
  // Asked before each batch of a prompt, and after each new token.
  std::function<bool()> cancelled;
};

enum class StopReason : uint8_t { kEndToken, kStopText, kMaxTokens, kContextFull, kCancelled };

struct Timing {
  size_t tokens = 0;  // That went through the model.
  double seconds = 0;

  double rate() const { return seconds > 0 ? static_cast<double>(tokens) / seconds : 0; }
};

struct Outcome {
  StopReason reason = StopReason::kEndToken;
  std::string text;           // All that on_text was given.
  std::vector<Token> tokens;  // The new ones, without an end token that stopped them.
  Timing prompt;
  Timing generation;
};

// `text` as the start of a sequence: with BOS if the model uses one, or if there is nothing else.
std::vector<Token> EncodePrompt(const Tokenizer& tokenizer, std::string_view text);

// Whether free text stops at `token`. The story models end with BOS.
bool EndsText(const Tokenizer& tokenizer, Token token);

// Takes the session back to where it agrees with `wanted`, and returns what it then lacks. That is
// at least the last token, whose logits are needed.
std::span<const Token> Rewind(Session& session, std::span<const Token> wanted);

// Appends `prompt` to the session, and generates until a rule, the context or the caller stops it.
// A prompt that is empty or does not fit is an Error. Nothing needs the logits after the last new
// token, so the session may lack it; to go on, begin the next prompt with what it lacks.
Outcome Generate(Session& session, const Tokenizer& tokenizer, Sampler& sampler,
                 std::span<const Token> prompt, const StopRules& rules, const Callbacks& callbacks);

}  // namespace ullm

#endif  // ULLM_GENERATE_GENERATE_H_
