// A rule that generated text must follow, checked token by token.

#ifndef ULLM_GENERATE_CONSTRAINT_H_
#define ULLM_GENERATE_CONSTRAINT_H_

#include <cstddef>
#include <vector>

#include "ullm/text/vocabulary.h"

namespace ullm {

// Follows one text from its start.
class Constraint {
 public:
  virtual ~Constraint() = default;

  // Whether `token` may come next. An end token may once the text is complete.
  virtual bool Allows(Token token) = 0;

  // Those of the vocabulary's first `count` tokens that may come next. Never empty.
  virtual std::vector<Token> Allowed(size_t count) = 0;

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
