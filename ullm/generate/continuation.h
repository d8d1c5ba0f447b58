// The loop under both Generate() and Conversation.
#ifndef ULLM_GENERATE_CONTINUATION_H_
#define ULLM_GENERATE_CONTINUATION_H_

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "ullm/generate/generate.h"
#include "ullm/generate/stop_filter.h"
#include "ullm/text/utf8.h"

namespace ullm {

// One stretch of generated text. Everything that it is given must outlive it.
class Continuation {
 public:
  // How a reply differs from free text.
  struct Manner {
    std::function<bool(Token)> is_end;
    bool starts_text;       // For the first token; see Tokenizer::Decode().
    bool penalizes_prompt;  // If not, the repeat penalty sees only the new tokens.
  };

  Continuation(Session& session, const Tokenizer& tokenizer, Sampler& sampler,
               const StopRules& rules, const Callbacks& callbacks, Manner manner);

  // Appends `prompt`, which must fit and not be empty, and generates. After kContextFull, the
  // caller may make room and run it again, with a prompt that ends in tokens().
  StopReason Run(std::span<const Token> prompt);

  std::span<const Token> tokens() const { return outcome_.tokens; }

  // Lets out the text that was held back.
  Outcome Finish() &&;

 private:
  bool Cancelled() const { return callbacks_.cancelled && callbacks_.cancelled(); }
  std::optional<std::span<const float>> ReadPrompt(std::span<const Token> prompt);
  StopReason Extend(std::span<const float> logits);
  void Emit(std::string_view text);

  Session& session_;
  const Tokenizer& tokenizer_;
  Sampler& sampler_;
  const StopRules& rules_;
  const Callbacks& callbacks_;
  Manner manner_;
  Utf8Stream characters_;
  StopFilter stops_;
  Outcome outcome_;
};

}  // namespace ullm

#endif  // ULLM_GENERATE_CONTINUATION_H_
