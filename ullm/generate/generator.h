// The generation loop: draft, evaluate, constrain, sample, stop.
#ifndef ULLM_GENERATE_GENERATOR_H_
#define ULLM_GENERATE_GENERATOR_H_

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ullm/generate/constraint.h"
#include "ullm/generate/draft/speculator.h"
#include "ullm/generate/request.h"
#include "ullm/generate/text_stream.h"
#include "ullm/model/session.h"

namespace ullm {

// Generates one text. Its arguments must outlive it.
//
// Each token is sampled from the logits that the plain loop would have had, in the same order. So
// guesses change how many passes the text takes, and nothing else.
class Generator {
 public:
  // Unless it `penalizes_prompt`, the repeat penalty sees only the new tokens.
  Generator(Session& session, const Tokenizer& tokenizer, Speculator& speculator,
            const Request& request, const TextFormat& format, bool penalizes_prompt);

  // Continues `prompt`, which must fit and not be empty, reading only what the session lacks. After
  // kContextFull the caller may call again, with a shorter prompt that ends in tokens().
  StopReason Continue(std::vector<Token> prompt);

  std::span<const Token> tokens() const { return outcome_.tokens; }

  Outcome Finish() &&;

 private:
  std::optional<StopReason> Pass();
  std::optional<StopReason> Step(std::span<const float> logits);
  Token Sample(std::span<const float> logits);

  Session& session_;
  const Tokenizer& tokenizer_;
  Speculator& speculator_;
  const Request& request_;
  bool penalizes_prompt_;
  TextStream stream_;
  std::unique_ptr<Constraint> constraint_;
  std::vector<Token> text_;  // The prompt and the new tokens. The session lacks the last.
  Outcome outcome_;
};

}  // namespace ullm

#endif  // ULLM_GENERATE_GENERATOR_H_
