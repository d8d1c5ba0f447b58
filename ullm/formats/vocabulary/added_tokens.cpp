#include "ullm/formats/vocabulary/added_tokens.h"

#include <algorithm>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/formats/vocabulary/refuse.h"

namespace ullm {
namespace {

Token FindPiece(std::string_view text, const Vocabulary& vocabulary) {
  const auto found = std::ranges::find(vocabulary.pieces, text, &Piece::text);
  if (found == vocabulary.pieces.end()) return kNoToken;
  return static_cast<Token>(found - vocabulary.pieces.begin());
}

Token FindControl(std::string_view text, const Vocabulary& vocabulary) {
  const Token token = FindPiece(text, vocabulary);
  if (token == kNoToken) return kNoToken;
  return vocabulary.pieces[static_cast<size_t>(token)].kind == PieceKind::kControl ? token
                                                                                   : kNoToken;
}

}  // namespace

Piece& PieceAt(int64_t id, Vocabulary& vocabulary) {
  if (id < 0 || std::cmp_greater_equal(id, kMaxPieces)) {
    Fail(Fault::kMalformed, "a token's id is {}, but ids run from 0 to {}", id, kMaxPieces - 1);
  }
  const auto index = static_cast<size_t>(id);
  if (index >= vocabulary.pieces.size()) {
    vocabulary.pieces.resize(index + 1, {"", 0, PieceKind::kUnused});
  }
  return vocabulary.pieces[index];
}

void AddToken(int64_t id, const Json& token, Vocabulary& vocabulary, TextStore& store) {
  const auto content = token.FindString("content");
  if (!content) Fail(Fault::kMalformed, "added token {} has no content; download it again", id);
  // Spare ids are few, so a small file cannot ask for a large array.
  constexpr int64_t kMostSpareIds = 65536;
  if (std::cmp_greater(id, vocabulary.pieces.size() + kMostSpareIds)) {
    Fail(Fault::kMalformed, "added token {} lies far beyond the {} others; download it again", id,
         vocabulary.pieces.size());
  }

  Piece& piece = PieceAt(id, vocabulary);
  if (piece.kind == PieceKind::kUnknown) return;
  if (token.FindBoolean("special").value_or(false)) {
    piece = {store.Keep(*content), 0, PieceKind::kControl};
    return;
  }
  if (piece.kind == PieceKind::kControl && piece.text == *content) return;
  for (const std::string_view flag : {"lstrip", "rstrip", "single_word"}) {
    if (token.FindBoolean(flag).value_or(false)) {
      RefuseFeature(Format("{} on the added token {}", flag, Quote(*content)));
    }
  }
  const bool marks_spaces = vocabulary.algorithm == Algorithm::kSentencePiece;
  piece.text = marks_spaces ? store.KeepMarkingSpaces(*content) : store.Keep(*content);
  piece.kind = PieceKind::kUserDefined;
}

Token MakeSpecial(std::string_view text, Vocabulary& vocabulary) {
  const Token token = FindPiece(text, vocabulary);
  if (token != kNoToken && token != vocabulary.unknown) {
    vocabulary.pieces[static_cast<size_t>(token)].kind = PieceKind::kControl;
  }
  return token;
}

void FindSpecialsByName(Vocabulary& vocabulary) {
  for (const std::string_view name : {"<s>", "<|begin_of_text|>"}) {
    if (vocabulary.bos == kNoToken) vocabulary.bos = FindControl(name, vocabulary);
  }
  vocabulary.other_ends.clear();
  for (const std::string_view name :
       {"</s>", "<|end_of_text|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|im_end|>"}) {
    const Token end = FindControl(name, vocabulary);
    if (vocabulary.eos == kNoToken) vocabulary.eos = end;
    if (end != kNoToken && end != vocabulary.eos) vocabulary.other_ends.push_back(end);
  }
}

}  // namespace ullm
