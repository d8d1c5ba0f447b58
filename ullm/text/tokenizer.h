#ifndef ULLM_TEXT_TOKENIZER_H_
#define ULLM_TEXT_TOKENIZER_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/text/byte_level.h"
#include "ullm/text/piece_table.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

// Text to tokens and back. Immutable, so threads may share one. `vocabulary` must outlive it.
class Tokenizer {
 public:
  explicit Tokenizer(const Vocabulary& vocabulary);

  // Takes any bytes. Text never becomes a control token, and no BOS is added.
  // SentencePiece puts a space before the text only if it `starts_text`.
  std::vector<Token> Encode(std::string_view text, bool starts_text = true) const;

  // The bytes that `token` stands for: none for a control token, or for an id that has no piece.
  // The first piece of a text loses the space that encoding put before it.
  std::string Decode(Token token, bool starts_text) const;

  // Likewise for several. A text also starts after each BOS.
  std::string Decode(std::span<const Token> tokens, bool starts_text) const;

  // The piece spelt exactly so, control tokens included, or kNoToken.
  Token Find(std::string_view piece) const;

  // Whether `token` ends a text or a turn.
  bool IsEnd(Token token) const;

  const Vocabulary& vocabulary() const { return pieces_.vocabulary(); }

 private:
  PieceTable pieces_;
  MergeTable merges_;
};

}  // namespace ullm

#endif  // ULLM_TEXT_TOKENIZER_H_
