#ifndef ULLM_TEXT_PIECE_TABLE_H_
#define ULLM_TEXT_PIECE_TABLE_H_

#include <bitset>
#include <string_view>
#include <vector>

#include "ullm/text/text_index.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

// The look-ups by text that both kinds of BPE need. `vocabulary` must outlive it.
class PieceTable {
 public:
  explicit PieceTable(const Vocabulary& vocabulary);

  // The piece spelt exactly so, or kNoToken.
  Token Find(std::string_view text) const;

  // As Find(), among the pieces that text may become: not the control, unknown or byte ones.
  Token FindText(std::string_view text) const;

  struct Cut {
    std::string_view before;
    Token token;
    std::string_view after;
  };

  // Cuts out the first user-defined piece, the longest of those that begin there. If there is none,
  // all of `text` comes before kNoToken.
  Cut CutAtUserDefined(std::string_view text) const;

  const Piece& operator[](Token token) const {
    return vocabulary_->pieces[static_cast<size_t>(token)];
  }
  const Vocabulary& vocabulary() const { return *vocabulary_; }

 private:
  size_t LongestUserDefined(std::string_view text) const;

  const Vocabulary* vocabulary_;
  TextIndex<Piece> index_;
  std::vector<std::string_view> user_defined_;  // Sorted and distinct.
  std::bitset<256> user_defined_starts_;
};

}  // namespace ullm

#endif  // ULLM_TEXT_PIECE_TABLE_H_
