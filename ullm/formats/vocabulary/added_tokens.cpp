#include "ullm/formats/vocabulary/added_tokens.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "ullm/base/error.h"
#include "ullm/formats/vocabulary/refuse.h"

namespace ullm {
namespace {

constexpr auto kBosNames = std::to_array<std::string_view>({"<s>", "<|begin_of_text|>", "<bos>"});

// As in llama.cpp. If a file names no EOS, it is the first of these that the vocabulary has.
constexpr auto kEndNames = std::to_array<std::string_view>(
    {"</s>", "<|end_of_text|>", "<|endoftext|>", "<eos>", "<|eot_id|>", "<|eom_id|>", "<|im_end|>",
     "<|end|>", "<end_of_turn>", "<EOT>", "<｜end▁of▁sentence｜>"});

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

Token FindPiece(std::string_view text, const Vocabulary& vocabulary) {
  const auto found = std::ranges::find(vocabulary.pieces, text, &Piece::text);
  if (found == vocabulary.pieces.end()) return kNoToken;
  return static_cast<Token>(found - vocabulary.pieces.begin());
}

void AddToken(int64_t id, const json::Value& token, bool normalizer_prepends,
              Vocabulary& vocabulary, TextStore& store) {
  const auto flag = [&](std::string_view key) { return json::FindBoolean(token, key) == true; };
  const auto content = json::FindString(token, "content");
  if (!content) Fail(Fault::kMalformed, "added token {} has no content; download it again", id);
  // Spare ids are few, so a small file cannot ask for a large array.
  constexpr int64_t kMaxSpareIds = 65536;
  if (std::cmp_greater(id, vocabulary.pieces.size() + kMaxSpareIds)) {
    Fail(Fault::kMalformed, "added token {} lies far beyond the {} others; download it again", id,
         vocabulary.pieces.size());
  }

  Piece& piece = PieceAt(id, vocabulary);
  ReadStripFlags(token, piece);
  if (piece.kind == PieceKind::kUnknown) return;
  const bool is_control = flag("special") || flag("control") ||
                          (piece.kind == PieceKind::kControl && piece.text == *content);
  if (!is_control && flag("single_word")) {
    RefuseFeature(Format("single_word on the added token {}", Quote(*content)));
  }
  piece.kind = is_control ? PieceKind::kControl : PieceKind::kUserDefined;
  piece.normalized = !is_control && normalizer_prepends && flag("normalized");
  piece.text =
      piece.normalized ? store.KeepMarkingSpaces(Format(" {}", *content)) : store.Keep(*content);
}

void ReadStripFlags(const json::Value& token, Piece& piece) {
  piece.lstrip = json::FindBoolean(token, "lstrip").value_or(false);
  piece.rstrip = json::FindBoolean(token, "rstrip").value_or(false);
}

Token MakeSpecial(std::string_view text, Vocabulary& vocabulary) {
  const Token token = FindPiece(text, vocabulary);
  if (token != kNoToken && token != vocabulary.unknown) {
    Piece& piece = PieceAt(token, vocabulary);
    piece.kind = PieceKind::kControl;
    piece.normalized = false;
  }
  return token;
}

void FindSpecialsByName(Vocabulary& vocabulary) {
  std::vector<const Piece*> controls;
  for (const Piece& piece : vocabulary.pieces) {
    if (piece.kind == PieceKind::kControl) [[unlikely]] {
      controls.push_back(&piece);
    }
  }
  const auto find = [&](std::string_view name) {
    const auto found = std::ranges::find(controls, name, &Piece::text);
    if (found == controls.end()) return kNoToken;
    return static_cast<Token>(*found - vocabulary.pieces.data());
  };
  for (const std::string_view name : kBosNames) {
    if (vocabulary.bos == kNoToken) vocabulary.bos = find(name);
  }
  vocabulary.other_ends.clear();
  for (const std::string_view name : kEndNames) {
    const Token end = find(name);
    if (vocabulary.eos == kNoToken) vocabulary.eos = end;
    if (end != kNoToken && end != vocabulary.eos) vocabulary.other_ends.push_back(end);
  }
}

}  // namespace ullm
