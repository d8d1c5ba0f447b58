#include "ullm/text/piece_table.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace ullm {

PieceTable::PieceTable(const Vocabulary& vocabulary)
    : vocabulary_(&vocabulary), index_(vocabulary.pieces) {
  using enum PieceKind;
  std::vector<TokenMatcher::Entry> added;
  std::vector<TokenMatcher::Entry> normalized;
  for (const Piece& piece : vocabulary.pieces) {
    if (piece.kind == kNormal || piece.kind == kByte || piece.kind == kUnused) [[likely]] {
      continue;
    }
    // An earlier piece with the same text hides this one.
    const Token token = Find(piece.text);
    if (piece.text.empty() || &(*this)[token] != &piece) continue;
    (piece.normalized ? normalized : added).push_back({piece.text, token});
  }
  added_ = TokenMatcher(std::move(added));
  normalized_ = TokenMatcher(std::move(normalized));
}

Token PieceTable::Find(std::string_view text) const {
  const auto position = index_.Find(text);
  return position ? static_cast<Token>(*position) : kNoToken;
}

bool TextPieces::Allows(Token token) const {
  using enum PieceKind;
  const PieceKind kind = table[token].kind;
  return (kind == kNormal || kind == kUserDefined || kind == kUnused) &&
         std::ranges::find(markers, token) == markers.end();
}

Token TextPieces::Find(std::string_view text) const {
  const Token token = table.Find(text);
  return token != kNoToken && Allows(token) ? token : kNoToken;
}

}  // namespace ullm
