#include "ullm/formats/vocabulary/read.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "ullm/base/pages.h"
#include "ullm/formats/checks.h"
#include "ullm/formats/llama2c.h"

namespace ullm {
namespace {

Vocabulary ReadByContent(const Blob& file) {
  if (LooksLikeTokenizerBin(file.bytes)) return ReadTokenizerBin(file.bytes);
  if (LooksLikeTokenizerJson(file.bytes)) return ReadTokenizerJson(file.bytes);
  if (LooksLikeTokenizerModel(file.bytes)) return ReadTokenizerModel(file);
  RefuseWrongFile(file.bytes);
  Fail(Fault::kMalformed,
       "it is not a tokenizer; give a tokenizer.bin, tokenizer.model or tokenizer.json");
}

void CheckId(std::string_view name, Token id, size_t count) {
  if (id == kNoToken || (id >= 0 && std::cmp_less(id, count))) return;
  FailCorrupt("its {} token id is {}, but it has only {} tokens", name, id, count);
}

constexpr auto kBosNames = std::to_array<std::string_view>({"<s>", "<|begin_of_text|>", "<bos>"});

// As in llama.cpp. If a file names no EOS, it is the first of these that the vocabulary has.
constexpr auto kEndNames = std::to_array<std::string_view>(
    {"</s>", "<|end_of_text|>", "<|endoftext|>", "<eos>", "<|eot_id|>", "<|eom_id|>", "<|im_end|>",
     "<|end|>", "<end_of_turn>", "<EOT>", "<｜end▁of▁sentence｜>"});

}  // namespace

Vocabulary ReadTokenizer(const Blob& file) {
  Vocabulary vocabulary = ReadByContent(file);
  Validate(vocabulary);
  return vocabulary;
}

void Validate(const Vocabulary& vocabulary) {
  const size_t count = vocabulary.pieces.size();
  if (count == 0) FailCorrupt("its vocabulary is empty");
  RequireAtMost("tokens", count, kMaxPieces);
  RequireAtMost("merges", vocabulary.merges.size(), kMaxMerges);
  RequireAtMost("bytes of chat template", vocabulary.chat_template.size(), kMaxTemplateBytes);
  RequireAtMost("bytes of chat template", vocabulary.tool_template.size(), kMaxTemplateBytes);
  size_t longest = 0;
  for (const Piece& piece : vocabulary.pieces) longest = std::max(longest, piece.text.size());
  RequireAtMost("bytes in one token", longest, kMaxPieceBytes);
  for (const std::string_view merge : vocabulary.merges) longest = std::max(longest, merge.size());
  RequireAtMost("bytes in one merge", longest, kMaxMergeBytes);
  CheckId("BOS", vocabulary.bos, count);
  CheckId("EOS", vocabulary.eos, count);
  CheckId("unknown", vocabulary.unknown, count);
  for (const Token end : vocabulary.other_ends) CheckId("end-of-turn", end, count);
}

std::string_view TextStore::Keep(std::string_view text, bool mark_spaces) {
  constexpr size_t kBlockBytes = size_t{256} << 10;
  static_assert(kBlockBytes >= kMaxMergeBytes * kSpaceMark.size());
  if (text.size() > kMaxMergeBytes) {
    Fail(Fault::kUnsupported, "the token {} is longer than the limit of {} bytes", Quote(text),
         kMaxPieceBytes);
  }
  if (free_.size() <= text.size() * kSpaceMark.size()) {
    const auto block = std::make_shared<Buffer<char>>(kBlockBytes);
    vocabulary_->owners.push_back(block);
    free_ = block->span();
  }
  char* end = free_.data();
  for (const char c : text) {
    if (mark_spaces && c == ' ') {
      end = std::ranges::copy(kSpaceMark, end).out;
    } else {
      *end++ = c;
    }
  }
  const std::string_view kept(free_.data(), end);
  free_ = free_.subspan(kept.size());
  return kept;
}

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
  if (!content) FailCorrupt("added token {} has no content", id);
  // Spare ids are few, so a small file cannot ask for a large array.
  constexpr int64_t kMaxSpareIds = 65536;
  if (std::cmp_greater(id, vocabulary.pieces.size() + kMaxSpareIds)) {
    FailCorrupt("added token {} lies far beyond the {} others", id, vocabulary.pieces.size());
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
  piece.text = store.Keep(piece.normalized ? Format(" {}", *content) : *content, piece.normalized);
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
