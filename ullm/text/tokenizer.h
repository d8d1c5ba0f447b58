#ifndef ULLM_TEXT_TOKENIZER_H_
#define ULLM_TEXT_TOKENIZER_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/text/bpe.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

inline constexpr Token kOrdinaryToken = INT32_MAX;  // Stands for any that is not special.

// Text to tokens and back. Immutable, so threads may share one. `vocabulary` must outlive it.
class Tokenizer {
 public:
  explicit Tokenizer(const Vocabulary& vocabulary);

  // Takes any bytes. Text never becomes a control token, and no BOS is added.
  // SentencePiece puts a space before the text only if it `starts_text`.
  std::vector<Token> Encode(std::string_view text, bool starts_text = true) const;

  // The ids that transformers gives, without BOS. If `trusted` is given, only bytes at offsets that
  // it accepts become a control token or one of `markers`. A marker that is not a piece is ordinary
  // text. It continues a text that ended with the token `after`, if one is given.
  std::vector<Token> EncodeSpecial(std::string_view text,
                                   const std::function<bool(size_t)>& trusted = {},
                                   std::span<const std::string> markers = {},
                                   Token after = kNoToken) const;

  // Whether `text` has far more than `limit` tokens. The time taken depends on `limit` and not on
  // the text's length. False says nothing: encode the text to count it.
  bool FarExceeds(std::string_view text, size_t limit) const;

  // The bytes that `token` stands for: none for a control token, or for an id that has no piece.
  // The first piece of a text loses the space that encoding put before it.
  std::string Decode(Token token, bool starts_text) const;

  // Likewise for several. A text also starts after each BOS.
  std::string Decode(std::span<const Token> tokens, bool starts_text) const;

  // As Decode() within a text, but a control token gives its name, such as "<|im_end|>".
  std::string Spell(Token token) const;

  // The piece spelt exactly so, control tokens included, or kNoToken.
  Token Find(std::string_view piece) const;

  // Whether `token` ends a text or a turn.
  bool IsEnd(Token token) const;

  const Vocabulary& vocabulary() const { return pieces_.vocabulary(); }

 private:
  bool Has(Token token) const;

  PieceTable pieces_;
  MergeTable merges_;
};

}  // namespace ullm

#endif  // ULLM_TEXT_TOKENIZER_H_
