#include "ullm/text/bpe.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <optional>
#include <queue>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/base/utf8.h"
#include "ullm/text/unicode.h"

namespace ullm {
namespace {

// The core of both kinds of BPE. It cuts text into characters, and then joins neighbours, the pair
// of lowest rank first and the leftmost among equals, in O(n log n) time.
class PairMerger {
 public:
  using Rank = uint32_t;

  // Nothing if the two may not join. `right` begins where `left` ends.
  using Ranker = std::function<std::optional<Rank>(std::string_view left, std::string_view right)>;

  explicit PairMerger(Ranker ranker) : ranker_(std::move(ranker)) {}

  // The parts of `text` that are left when no more can join. Valid until the next call.
  const std::vector<std::string_view>& Merge(std::string_view text) {
    if (!std::in_range<int32_t>(text.size())) {
      Fail(Fault::kArgument, "{} is too much text to tokenize at once", FormatBytes(text.size()));
    }
    text_ = text;
    symbols_.assign(text_.size() + 1, {});
    uint32_t previous = 0;
    for (uint32_t at = 0; at < text_.size(); at += symbols_[at].size) {
      symbols_[at] = {FirstCharacter(text_.substr(at)).size, previous};
      if (at != 0) Offer(previous);
      previous = at;
    }
    while (!pairs_.empty()) {
      const Pair best = pairs_.top();
      pairs_.pop();
      Join(best);
    }
    parts_.clear();
    for (size_t at = 0; at < text.size(); at += symbols_[at].size) {
      parts_.push_back(text.substr(at, symbols_[at].size));
    }
    return parts_;
  }

 private:
  // A symbol is known by the offset of its first byte.
  struct Symbol {
    uint32_t size = 0;  // 0 where no symbol begins.
    uint32_t previous = 0;
  };

  struct Pair {
    Rank rank;
    uint32_t left;
    uint32_t size;  // Symbols only grow, so a pair whose size has changed is out of date.

    bool operator>(const Pair& other) const {
      return rank != other.rank ? rank > other.rank : left > other.left;
    }
  };

  void Offer(uint32_t left) {
    const uint32_t left_size = symbols_[left].size;
    const uint32_t right_size = symbols_[left + left_size].size;
    if (right_size == 0) return;
    const auto rank =
        ranker_(text_.substr(left, left_size), text_.substr(left + left_size, right_size));
    if (rank) pairs_.push({*rank, left, left_size + right_size});
  }

  void Join(const Pair& pair) {
    Symbol& left = symbols_[pair.left];
    Symbol& right = symbols_[pair.left + left.size];
    if (right.size == 0 || left.size + right.size != pair.size) return;
    left.size = pair.size;
    right.size = 0;
    symbols_[pair.left + pair.size].previous = pair.left;
    if (pair.left != 0) Offer(left.previous);
    Offer(pair.left);
  }

  Ranker ranker_;
  std::string_view text_;
  std::vector<Symbol> symbols_;  // One for each byte, and an empty one for the end.
  std::priority_queue<Pair, std::vector<Pair>, std::greater<>> pairs_;
  std::vector<std::string_view> parts_;
};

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

// Byte pieces if the vocabulary has them, and otherwise one unknown token for a whole run.
void EmitUnknown(const PieceTable& table, std::string_view text, std::vector<Token>& tokens) {
  const Token unknown = table.vocabulary().unknown;
  for (const char c : text) {
    const Token byte = table.Find(Format("<0x{:02X}>", static_cast<uint8_t>(c)));
    if (byte != kNoToken && table[byte].kind != PieceKind::kControl) {
      tokens.push_back(byte);
    } else if (unknown != kNoToken && (tokens.empty() || tokens.back() != unknown)) {
      tokens.push_back(unknown);
    }
  }
}

}  // namespace

void EncodeSentencePiece(const TextPieces& pieces, std::string_view text, bool starts_text,
                         std::vector<Token>& tokens) {
  const PieceTable& table = pieces.table;
  // An unused piece is only a step towards longer ones. If it is left over, it comes apart again.
  std::map<Token, size_t> unused_seams;
  PairMerger merger([&](std::string_view left, std::string_view right) {
    const Token token = pieces.Find({left.data(), left.size() + right.size()});
    if (token == kNoToken) return std::optional<PairMerger::Rank>();
    if (table[token].kind == PieceKind::kUnused) unused_seams[token] = left.size();
    return std::optional(RankOf(table[token].score));
  });
  const auto encode = [&](std::string_view plain) {
    const std::vector<std::string_view>& parts = merger.Merge(plain);
    for (std::vector waiting(parts.rbegin(), parts.rend()); !waiting.empty();) {
      const std::string_view part = waiting.back();
      waiting.pop_back();
      const Token token = pieces.Find(part);
      if (token != kNoToken && table[token].kind != PieceKind::kUnused) {
        tokens.push_back(token);
      } else if (const auto seam = unused_seams.find(token); seam != unused_seams.end()) {
        waiting.insert(waiting.end(), {part.substr(seam->second), part.substr(0, seam->second)});
      } else {
        EmitUnknown(table, part, tokens);
      }
    }
  };

  // A user-defined piece joins nothing, so the text on each side of it merges on its own.
  const std::string marked = MarkSpaces(table.vocabulary(), text, starts_text);
  const auto allowed = [&](const Match& match) { return pieces.Allows(match.token); };
  for (size_t at = 0; at < marked.size();) {
    const Match match = table.normalized().Find(marked, at, allowed);
    const Piece found = match.token == kNoToken ? Piece() : table[match.token];
    const std::string_view before = std::string_view{marked}.substr(at, match.begin - at);
    encode(found.lstrip ? WithoutFinalSpaces(before) : before);
    if (match.token != kNoToken) tokens.push_back(match.token);
    at = found.rstrip ? SkipSpaces(marked, match.end) : match.end;
  }
}

void EncodeByteLevel(const TextPieces& pieces, const MergeTable& merges, std::string_view text,
                     std::vector<Token>& tokens) {
  const Vocabulary& vocabulary = pieces.table.vocabulary();
  const std::string normal = vocabulary.nfc ? ToNfc(text) : "";
  if (vocabulary.nfc) text = normal;
  std::string merge;
  PairMerger merger([&](std::string_view left, std::string_view right) {
    return merges.Find(merge.assign(left).append(1, ' ').append(right));
  });
  const auto emit = [&](std::string_view piece) {
    const Token token = pieces.Find(piece);
    if (token != kNoToken) tokens.push_back(token);
    return token != kNoToken;
  };
  while (!text.empty()) {
    const std::string_view word = TakeWord(vocabulary.splitter, text);
    if (vocabulary.ignore_merges && emit(SpellByteLevel(word))) continue;
    // SmolLM2 has no piece for some bytes. As in the tokenizers library, they are dropped first.
    std::string spelt;
    for (const char byte : word) {
      const std::string character = SpellByteLevel({&byte, 1});
      if (pieces.Find(character) != kNoToken) spelt += character;
    }
    for (const std::string_view part : merger.Merge(spelt)) {
      if (emit(part)) continue;
      // The merges have led to a control token, or to no piece at all.
      for (const char byte : DecodeByteLevel(part)) emit(SpellByteLevel({&byte, 1}));
    }
  }
}

TokenMatcher::TokenMatcher(std::vector<Entry> entries) : entries_(std::move(entries)) {
  std::ranges::sort(entries_, {}, &Entry::text);
  for (const Entry& entry : entries_) first_bytes_.set(static_cast<uint8_t>(entry.text.front()));
}

void TokenMatcher::Insert(const Entry& entry) {
  if (entry.text.empty() || Contains(entry.text)) return;
  entries_.insert(std::ranges::lower_bound(entries_, entry.text, {}, &Entry::text), entry);
  first_bytes_.set(static_cast<uint8_t>(entry.text.front()));
}

bool TokenMatcher::Contains(std::string_view text) const {
  return std::ranges::binary_search(entries_, text, {}, &Entry::text);
}

Match TokenMatcher::Find(std::string_view text, size_t from,
                         const std::function<bool(const Match&)>& allowed) const {
  Match longest{text.size(), text.size(), kNoToken};
  for (size_t begin = from; begin < text.size() && longest.token == kNoToken; ++begin) {
    if (!first_bytes_[static_cast<uint8_t>(text[begin])]) continue;
    // The sorted list serves as a trie: each byte narrows it, and an entry that ends there is
    // first.
    std::span<const Entry> candidates = entries_;
    for (size_t i = 0; begin + i < text.size() && !candidates.empty(); ++i) {
      const auto byte = [i](const Entry& entry) { return static_cast<uint8_t>(entry.text[i]); };
      const auto next = static_cast<uint8_t>(text[begin + i]);
      candidates = {std::ranges::lower_bound(candidates, next, {}, byte),
                    std::ranges::upper_bound(candidates, next, {}, byte)};
      if (candidates.empty() || candidates.front().text.size() != i + 1) continue;
      const Match match{begin, begin + i + 1, candidates.front().token};
      if (allowed(match)) longest = match;
      candidates = candidates.subspan(1);
    }
  }
  return longest;
}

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
