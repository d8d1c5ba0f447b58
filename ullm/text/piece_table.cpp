#include "ullm/text/piece_table.h"

#include <algorithm>
#include <span>

namespace ullm {

PieceTable::PieceTable(const Vocabulary& vocabulary)
    : vocabulary_(&vocabulary), index_(vocabulary.pieces) {
  for (const Piece& piece : vocabulary.pieces) {
    if (piece.kind != PieceKind::kUserDefined) [[likely]]
      continue;
    // An earlier piece with the same text hides this one.
    if (piece.text.empty() || &(*this)[Find(piece.text)] != &piece) continue;
    user_defined_.push_back(piece.text);
    user_defined_starts_.set(static_cast<uint8_t>(piece.text.front()));
  }
  std::ranges::sort(user_defined_);
}

Token PieceTable::Find(std::string_view text) const {
  const auto position = index_.Find(text);
  return position ? static_cast<Token>(*position) : kNoToken;
}

Token PieceTable::FindText(std::string_view text) const {
  using enum PieceKind;
  const Token token = Find(text);
  if (token == kNoToken) return kNoToken;
  const PieceKind kind = (*this)[token].kind;
  return kind == kNormal || kind == kUserDefined || kind == kUnused ? token : kNoToken;
}

PieceTable::Cut PieceTable::CutAtUserDefined(std::string_view text) const {
  for (size_t at = 0; at < text.size(); ++at) {
    if (!user_defined_starts_[static_cast<uint8_t>(text[at])]) continue;
    if (const size_t size = LongestUserDefined(text.substr(at)); size != 0) {
      return {text.substr(0, at), Find(text.substr(at, size)), text.substr(at + size)};
    }
  }
  return {text, kNoToken, {}};
}

size_t PieceTable::LongestUserDefined(std::string_view text) const {
  // The sorted list serves as a trie: each byte narrows it, and a piece that ends there is first.
  std::span<const std::string_view> candidates = user_defined_;
  size_t longest = 0;
  for (size_t i = 0; i < text.size() && !candidates.empty(); ++i) {
    const auto byte = [i](std::string_view piece) { return static_cast<uint8_t>(piece[i]); };
    candidates = {std::ranges::lower_bound(candidates, byte(text), {}, byte),
                  std::ranges::upper_bound(candidates, byte(text), {}, byte)};
    if (!candidates.empty() && candidates.front().size() == i + 1) {
      longest = i + 1;
      candidates = candidates.subspan(1);
    }
  }
  return longest;
}

}  // namespace ullm
