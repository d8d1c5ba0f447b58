// The two kinds of byte-pair encoding, and the tables that they search.
#ifndef ULLM_TEXT_BPE_H_
#define ULLM_TEXT_BPE_H_

#include <bitset>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "ullm/base/text_index.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

// A token, and the offsets of its spelling in a text.
struct Match {
  size_t begin;
  size_t end;
  Token token;
};

// Finds the tokens that are matched whole, before BPE.
class TokenMatcher {
 public:
  struct Entry {
    std::string_view text;
    Token token;
  };

  TokenMatcher() = default;
  explicit TokenMatcher(std::vector<Entry> entries);  // Their texts are distinct and not empty.

  void Insert(const Entry& entry);
  bool Contains(std::string_view text) const;

  // The first match at or after `from` that is `allowed`, and the longest of those that begin
  // there. If there is none, kNoToken at the end of the text.
  Match Find(std::string_view text, size_t from,
             const std::function<bool(const Match&)>& allowed) const;

 private:
  std::vector<Entry> entries_;  // Sorted by text.
  std::bitset<256> first_bytes_;
};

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
// a chat template.
struct TextPieces {
  bool Allows(Token token) const;
  Token Find(std::string_view text) const;  // Or kNoToken.

  const PieceTable& table;
  std::span<const Token> markers;
};

// SentencePiece's BPE: any two neighbours may join if together they spell a piece.
// Appends to `tokens`. Text that `starts_text` gets the vocabulary's leading space.
void EncodeSentencePiece(const TextPieces& pieces, std::string_view text, bool starts_text,
                         std::vector<Token>& tokens);

using MergeTable = TextIndex<std::string_view>;

// GPT-2's BPE: text is split into words, whose bytes join by a list of merges. Appends to `tokens`.
void EncodeByteLevel(const TextPieces& pieces, const MergeTable& merges, std::string_view text,
                     std::vector<Token>& tokens);

// Removes the first word from `text`, which must not be empty, and returns it.
std::string_view TakeWord(Splitter splitter, std::string_view& text);

}  // namespace ullm

#endif  // ULLM_TEXT_BPE_H_
