// A rule that generated text must follow, checked token by token.

#ifndef ULLM_GENERATE_CONSTRAINT_H_
#define ULLM_GENERATE_CONSTRAINT_H_

#include <cstddef>
#include <span>
#include <vector>

#include "ullm/text/vocabulary.h"

namespace ullm {

// Follows one text from its start. The generation loop samples first, and calls
// Mask() and samples again only if that token is not allowed.
class Constraint {
 public:
  virtual ~Constraint() = default;

  // Whether `token` may come next. An end token may once the text is complete.
  virtual bool Allows(Token token) = 0;

  // Sets the logit of each token that may not come next to the lowest float.
  // At least one token is left.
  virtual void Mask(std::span<float> logits) = 0;

  // Moves past an allowed token.
  virtual void Accept(Token token) = 0;

  // Whether the text is complete and nothing more may follow.
  virtual bool Finished() const = 0;

  // At most `most` tokens of the text that must come next. They are guesses,
  // because the model may split that text differently.
  virtual std::vector<Token> Forced(size_t most) = 0;
};

}  // namespace ullm

#endif  // ULLM_GENERATE_CONSTRAINT_H_
