#include "ullm/text/sentencepiece.h"

#include <bit>
#include <charconv>
#include <map>

#include "ullm/base/format.h"
#include "ullm/text/pair_merger.h"
#include "ullm/text/white_space.h"

namespace ullm {
namespace {

std::string MarkSpaces(const Vocabulary& vocabulary, std::string_view text, bool starts_text) {
  std::string marked;
  const bool has_space = text.starts_with(' ') || text.starts_with(kSpaceMark);
  const bool keeps_space =
      has_space && !vocabulary.prefix_before_space && !vocabulary.collapse_spaces;
  if (starts_text && vocabulary.add_space_prefix && !text.empty() && !keeps_space) {
    marked = kSpaceMark;
  }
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

class SentencePieceEncoder {
 public:
  SentencePieceEncoder(const TextPieces& pieces, std::vector<Token>& tokens)
      : pieces_(pieces),
        tokens_(tokens),
        merger_([this](auto left, auto right) { return Rank(left, right); }) {}

  // A user-defined piece joins nothing, so the text on each side of it merges on its own.
  void Encode(std::string_view text) {
    const auto allowed = [&](const Match& match) { return pieces_.Allows(match.token); };
    for (size_t at = 0; at < text.size();) {
      const Match match = table_.normalized().Find(text, at, allowed);
      const Piece found = match.token == kNoToken ? Piece() : table_[match.token];
      const std::string_view before = text.substr(at, match.begin - at);
      for (const auto part : merger_.Merge(found.lstrip ? WithoutFinalSpaces(before) : before)) {
        Emit(part);
      }
      if (match.token != kNoToken) tokens_.push_back(match.token);
      at = found.rstrip ? SkipSpaces(text, match.end) : match.end;
    }
  }

 private:
  std::optional<PairMerger::Rank> Rank(std::string_view left, std::string_view right) {
    const Token token = pieces_.Find({left.data(), left.size() + right.size()});
    if (token == kNoToken) return std::nullopt;
    if (table_[token].kind == PieceKind::kUnused) unused_seams_[token] = left.size();
    return RankOf(table_[token].score);
  }

  // An unused piece is only a step towards longer ones. If it is left over, it comes apart again.
  void Emit(std::string_view part) {
    waiting_.push_back(part);
    while (!waiting_.empty()) {
      const std::string_view text = waiting_.back();
      waiting_.pop_back();
      const Token token = pieces_.Find(text);
      if (token != kNoToken && table_[token].kind != PieceKind::kUnused) {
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
    const Token unknown = table_.vocabulary().unknown;
    for (const char c : text) {
      const Token byte = table_.Find(Format("<0x{:02X}>", static_cast<uint8_t>(c)));
      if (byte != kNoToken && table_[byte].kind != PieceKind::kControl) {
        tokens_.push_back(byte);
      } else if (unknown != kNoToken && (tokens_.empty() || tokens_.back() != unknown)) {
        tokens_.push_back(unknown);
      }
    }
  }

  const TextPieces& pieces_;
  const PieceTable& table_ = pieces_.table;
  std::vector<Token>& tokens_;
  PairMerger merger_;
  std::map<Token, size_t> unused_seams_;
  std::vector<std::string_view> waiting_;
};

}  // namespace

void EncodeSentencePiece(const TextPieces& pieces, std::string_view text, bool starts_text,
                         std::vector<Token>& tokens) {
  SentencePieceEncoder(pieces, tokens)
      .Encode(MarkSpaces(pieces.table.vocabulary(), text, starts_text));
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
