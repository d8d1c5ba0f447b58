#ifndef ULLM_TEXT_TOKENIZER_H_
#define ULLM_TEXT_TOKENIZER_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/text/vocabulary.h"

namespace ullm {

// Text to tokens and back. Immutable, so threads may share one. `vocabulary` must outlive it.
class Tokenizer {
 public:
  explicit Tokenizer(const Vocabulary& vocabulary);

  // Takes any bytes. Text never becomes a control token, and no BOS is added.
  std::vector<Token> Encode(std::string_view text) const;

  // The bytes that `token` stands for: none for a control token, or for an id that has no piece.
  // The first piece of a text loses the space that encoding put before it.
  std::string Decode(Token token, bool starts_text) const;

  // The piece spelt exactly so, control tokens included, or kNoToken.
  Token Find(std::string_view piece) const;

  // Whether `token` ends a text or a turn.
  bool IsEnd(Token token) const;

  const Vocabulary& vocabulary() const { return *vocabulary_; }

 private:
  const Vocabulary* vocabulary_;
};

}  // namespace ullm

#endif  // ULLM_TEXT_TOKENIZER_H_
