#include "ullm/text/sentencepiece.h"

#include <bit>
#include <charconv>
#include <map>
#include <utility>

#include "ullm/base/format.h"
#include "ullm/text/pair_merger.h"

namespace ullm {
namespace {

std::string MarkSpaces(const Vocabulary& vocabulary, std::string_view text, bool starts_text) {
  std::string marked;
  if (starts_text && vocabulary.add_space_prefix && !text.empty()) marked = kSpaceMark;
  bool after_space = starts_text;
  for (const char c : text) {
    if (c != ' ') {
      marked += c;
    } else if (!after_space || !vocabulary.collapse_spaces) {
      marked += kSpaceMark;
    }
    after_space = c == ' ';
  }
  while (vocabulary.collapse_spaces && marked.ends_with(kSpaceMark)) {
    marked.resize(marked.size() - kSpaceMark.size());
  }
  return marked;
}

// The higher the score, the lower the rank. Adding zero makes -0 and +0 equals.
PairMerger::Rank RankOf(float score) {
  constexpr uint32_t kSign = 0x80000000;
  const auto bits = std::bit_cast<uint32_t>(score + 0.0F);
  return (bits & kSign) != 0 ? bits : kSign - 1 - bits;
}

class Encoder {
 public:
  explicit Encoder(const PieceTable& pieces)
      : pieces_(pieces), merger_([this](auto left, auto right) { return Rank(left, right); }) {}

  std::vector<Token> Encode(std::string_view text) && {
    // A user-defined piece joins nothing, so the stretches between them merge on their own.
    while (!text.empty()) {
      const auto [before, token, after] = pieces_.CutAtUserDefined(text);
      for (const std::string_view part : merger_.Merge(before)) Emit(part);
      if (token != kNoToken) tokens_.push_back(token);
      text = after;
    }
    return std::move(tokens_);
  }

 private:
  std::optional<PairMerger::Rank> Rank(std::string_view left, std::string_view right) {
    const Token token = pieces_.FindText({left.data(), left.size() + right.size()});
    if (token == kNoToken) return std::nullopt;
    if (pieces_[token].kind == PieceKind::kUnused) unused_seams_[token] = left.size();
    return RankOf(pieces_[token].score);
  }

  // An unused piece is only a step towards longer ones. If it is left over, it comes apart again.
  void Emit(std::string_view part) {
    waiting_.push_back(part);
    while (!waiting_.empty()) {
      const std::string_view text = waiting_.back();
      waiting_.pop_back();
      const Token token = pieces_.FindText(text);
      if (token != kNoToken && pieces_[token].kind != PieceKind::kUnused) {
        tokens_.push_back(token);
      } else if (const auto seam = unused_seams_.find(token); seam != unused_seams_.end()) {
        waiting_.push_back(text.substr(seam->second));
        waiting_.push_back(text.substr(0, seam->second));
      } else {
        EmitUnknown(text);
      }
    }
  }

  // Byte pieces if the vocabulary has them, and otherwise one unknown token for a whole run.
  void EmitUnknown(std::string_view text) {
    const Token unknown = pieces_.vocabulary().unknown;
    for (const char c : text) {
      const Token byte = pieces_.Find(Format("<0x{:02X}>", static_cast<uint8_t>(c)));
      if (byte != kNoToken && pieces_[byte].kind != PieceKind::kControl) {
        tokens_.push_back(byte);
      } else if (unknown != kNoToken && (tokens_.empty() || tokens_.back() != unknown)) {
        tokens_.push_back(unknown);
      }
    }
  }

  const PieceTable& pieces_;
  PairMerger merger_;
  std::map<Token, size_t> unused_seams_;
  std::vector<std::string_view> waiting_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> EncodeSentencePiece(const PieceTable& pieces, std::string_view text,
                                       bool starts_text) {
  return Encoder(pieces).Encode(MarkSpaces(pieces.vocabulary(), text, starts_text));
}

std::string DecodeSentencePiece(std::string_view piece) {
  std::string text;
  while (!piece.empty()) {
    const bool is_space = piece.starts_with(kSpaceMark);
    text += is_space ? ' ' : piece.front();
    piece.remove_prefix(is_space ? kSpaceMark.size() : 1);
  }
  return text;
}

std::optional<char> ParseBytePiece(std::string_view piece) {
  if (piece.size() != 6 || !piece.starts_with("<0x") || !piece.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  if (std::from_chars(&piece[3], &piece[5], byte, 16).ptr != &piece[5]) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace ullm
