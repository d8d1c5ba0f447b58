#ifndef ULLM_TEXT_PIECE_TABLE_H_
#define ULLM_TEXT_PIECE_TABLE_H_

#include <span>
#include <string_view>

#include "ullm/text/text_index.h"
#include "ullm/text/token_matcher.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

// The look-ups by text that both kinds of BPE need. `vocabulary` must outlive it.
class PieceTable {
 public:
  explicit PieceTable(const Vocabulary& vocabulary);

  // The piece spelt exactly so, or kNoToken.
  Token Find(std::string_view text) const;

  // The pieces that are matched whole in the text as it was given, and after its spaces are marked.
  const TokenMatcher& added() const { return added_; }
  const TokenMatcher& normalized() const { return normalized_; }

  const Piece& operator[](Token token) const {
    return vocabulary_->pieces[static_cast<size_t>(token)];
  }
  const Vocabulary& vocabulary() const { return *vocabulary_; }

 private:
  const Vocabulary* vocabulary_;
  TextIndex<Piece> index_;
  TokenMatcher added_;
  TokenMatcher normalized_;
};

// The pieces that users' text may become: not the control, unknown or byte ones, nor the markers of
// a chat layout.
struct TextPieces {
  bool Allows(Token token) const;
  Token Find(std::string_view text) const;  // Or kNoToken.

  const PieceTable& table;
  std::span<const Token> markers;
};

}  // namespace ullm

#endif  // ULLM_TEXT_PIECE_TABLE_H_
