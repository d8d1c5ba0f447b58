// What a caller asks of a generation, and what it gets back.
#ifndef ULLM_GENERATE_REQUEST_H_
#define ULLM_GENERATE_REQUEST_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/text/vocabulary.h"

namespace ullm {

class JsonSchema;
class Sampler;

struct StopRules {
  size_t max_tokens = std::numeric_limits<size_t>::max();  // New ones.
  std::vector<std::string> texts;  // Left out of the text. They also match special tokens.
  bool ignore_ends = false;        // Go on past the tokens that end a text or a turn.
};

// Any of these may be left empty, and any may throw.
struct Callbacks {
  // The next stretch of text: never empty, and whole UTF-8 characters, which may be controls.
  std::function<void(std::string_view text)> on_text;
  // Likewise for what a model thinks before its reply.
  std::function<void(std::string_view text)> on_thinking;
  // Before each batch of a prompt, and after the last. Cached tokens are not counted.
  std::function<void(size_t done, size_t total)> on_progress;
  // A conversation has dropped this many more of its oldest turns, to make room.
  std::function<void(size_t turns)> on_forget;
  // Asked before each batch of a prompt, and after each new token.
  std::function<bool()> cancelled;

  bool Cancelled() const { return cancelled && cancelled(); }
};

struct Request {
  Sampler& sampler;
  StopRules stop = {};
  Callbacks callbacks = {};
  // If given, the text is JSON that it accepts, and of the stop rules only max_tokens applies.
  const JsonSchema* schema = nullptr;
  // If not, messages that outgrow the context are refused, and none is dropped.
  bool forgets = true;
};

enum class StopReason : uint8_t { kEndToken, kStopText, kMaxTokens, kContextFull, kCancelled };

constexpr std::string_view NameOf(StopReason reason) {
  constexpr std::string_view kNames[] = {"end_token", "stop_text", "max_tokens", "context_full",
                                         "cancelled"};
  return kNames[static_cast<size_t>(reason)];
}

struct Timing {
  size_t tokens = 0;  // That went through the model, wrong guesses apart.
  double seconds = 0;

  double rate() const { return seconds > 0 ? static_cast<double>(tokens) / seconds : 0; }
};

struct Outcome {
  StopReason reason = StopReason::kEndToken;
  std::string text;           // All that on_text was given.
  std::vector<Token> tokens;  // The new ones, without an end token that stopped them.

  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;  // Those of the prompt that were not read again.
  size_t passes = 0;         // Over the weights, after the prompt.
  size_t guessed = 0;        // Tokens that were guessed rightly, each of which saved a pass.
  Timing prompt;
  Timing generation;

  double tokens_per_pass() const {
    return passes > 0 ? static_cast<double>(generation.tokens) / static_cast<double>(passes) : 1;
  }
};

}  // namespace ullm

#endif  // ULLM_GENERATE_REQUEST_H_
