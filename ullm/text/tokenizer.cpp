#include "ullm/text/tokenizer.h"

#include <algorithm>
#include <utility>

#include "ullm/text/sentencepiece.h"

namespace ullm {

Tokenizer::Tokenizer(const Vocabulary& vocabulary)
    : pieces_(vocabulary), merges_(vocabulary.merges) {}

std::vector<Token> Tokenizer::Encode(std::string_view text, bool starts_text) const {
  return vocabulary().algorithm == Algorithm::kByteLevel
             ? EncodeByteLevel(pieces_, merges_, text)
             : EncodeSentencePiece(pieces_, text, starts_text);
}

std::string Tokenizer::Decode(Token token, bool starts_text) const {
  if (token < 0 || std::cmp_greater_equal(token, vocabulary().pieces.size())) return "";
  const Piece& piece = pieces_[token];
  if (piece.kind == PieceKind::kControl || piece.kind == PieceKind::kUnused) return "";

  if (vocabulary().algorithm == Algorithm::kByteLevel) {
    return piece.kind == PieceKind::kUserDefined ? std::string(piece.text)
                                                 : DecodeByteLevel(piece.text);
  }
  if (const auto byte = ParseBytePiece(piece.text); byte && piece.kind != PieceKind::kUserDefined) {
    return {*byte};
  }
  const bool has_prefix =
      starts_text && vocabulary().add_space_prefix && piece.text.starts_with(kSpaceMark);
  return DecodeSentencePiece(piece.text.substr(has_prefix ? kSpaceMark.size() : 0));
}

std::string Tokenizer::Decode(std::span<const Token> tokens, bool starts_text) const {
  std::string bytes;
  for (const Token token : tokens) {
    bytes += Decode(token, starts_text);
    starts_text = token == vocabulary().bos;
  }
  return bytes;
}

Token Tokenizer::Find(std::string_view piece) const { return pieces_.Find(piece); }

bool Tokenizer::IsEnd(Token token) const {
  return token == vocabulary().eos || std::ranges::count(vocabulary().other_ends, token) != 0;
}

}  // namespace ullm
