#include "ullm/text/tokenizer.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ullm/text/bpe.h"
#include "ullm/text/unicode.h"

namespace ullm {
namespace {

// A normalized added token has a space before its spelling.
Token FindMarker(const PieceTable& pieces, std::string_view marker) {
  if (const Token token = pieces.Find(marker); token != kNoToken) return token;
  const std::string spaced = std::string(kSpaceMark).append(marker);
  return pieces.normalized().Contains(spaced) ? pieces.Find(spaced) : kNoToken;
}

}  // namespace

// Cuts text at its added tokens, and gives what lies between them to BPE.
class Tokenizer::Encoder {
 public:
  // `trusted` says for each byte of `text` whether it is; empty means that none is.
  Encoder(const Tokenizer& tokenizer, std::string_view text, std::vector<bool> trusted = {},
          std::vector<Token> markers = {})
      : tokenizer_(tokenizer),
        text_(text),
        trusted_(std::move(trusted)),
        markers_(std::move(markers)) {}

  // Encodes as if the text followed `previous`, an added token or kNoToken.
  std::vector<Token> Encode(bool starts_text, Token previous, const TokenMatcher& added) && {
    const auto allowed = [&](const Match& match) {
      return pieces_.Allows(match.token) || IsTrusted(match);
    };
    for (size_t at = 0; at < text_.size();) {
      const Match match = added.Find(text_, at, allowed);
      std::string_view before = text_.substr(at, match.begin - at);
      if (previous != kNoToken) {
        starts_text = pieces_.table.vocabulary().prefix_after_added;
        if (pieces_.table[previous].rstrip) before.remove_prefix(SkipSpaces(before, 0));
      }
      const bool strips = match.token != kNoToken && pieces_.table[match.token].lstrip;
      EncodePlain(strips ? WithoutFinalSpaces(before) : before, starts_text);
      if (match.token != kNoToken) tokens_.push_back(match.token);
      previous = match.token;
      at = match.end;
    }
    return std::move(tokens_);
  }

 private:
  bool IsTrusted(const Match& match) const {
    for (size_t at = match.begin; at < match.end; ++at) {
      if (trusted_.empty() || !trusted_[at]) return false;
    }
    return true;
  }

  void EncodePlain(std::string_view text, bool starts_text) {
    if (text.empty()) return;
    if (tokenizer_.vocabulary().algorithm == Algorithm::kByteLevel) {
      EncodeByteLevel(pieces_, tokenizer_.merges_, text, tokens_);
    } else {
      EncodeSentencePiece(pieces_, text, starts_text, tokens_);
    }
  }

  const Tokenizer& tokenizer_;
  std::string_view text_;
  std::vector<bool> trusted_;
  std::vector<Token> markers_;
  TextPieces pieces_{tokenizer_.pieces_, markers_};
  std::vector<Token> tokens_;
};

Tokenizer::Tokenizer(const Vocabulary& vocabulary)
    : pieces_(vocabulary), merges_(vocabulary.merges) {}

std::vector<Token> Tokenizer::Encode(std::string_view text, bool starts_text) const {
  return Encoder(*this, text).Encode(starts_text, kNoToken, pieces_.added());
}

std::vector<Token> Tokenizer::EncodeSegments(std::span<const Segment> segments,
                                             std::span<const std::string_view> markers,
                                             Token after) const {
  std::string text;
  std::vector<bool> trusted;
  for (const Segment& segment : segments) {
    text += segment.text;
    trusted.resize(text.size(), segment.trusted);
  }

  // Some files list a marker as an ordinary piece. It is still matched whole.
  std::optional<TokenMatcher> extended;
  std::vector<Token> marker_tokens;
  for (const std::string_view marker : markers) {
    const Token token = FindMarker(pieces_, marker);
    if (token == kNoToken) continue;
    marker_tokens.push_back(token);
    if (pieces_.added().Contains(marker)) continue;
    if (!extended) extended = pieces_.added();
    extended->Insert({marker, token});
  }
  const TokenMatcher& added = extended ? *extended : pieces_.added();
  const bool after_added = Has(after) && added.Contains(pieces_[after].text);
  return Encoder(*this, text, std::move(trusted), std::move(marker_tokens))
      .Encode(after == kNoToken, after_added ? after : kNoToken, added);
}

bool Tokenizer::FarExceeds(std::string_view text, size_t limit) const {
  constexpr size_t kFirstSample = size_t{64} << 10;
  if (text.size() <= 2 * kFirstSample) return false;

  // No token stands for more than `longest` bytes. Bytes that encoding would drop count here too.
  size_t longest = 1;
  for (Token token = 0; Has(token); ++token) {
    if (pieces_[token].text.size() > longest) longest = std::max(longest, Spell(token).size());
  }
  if (text.size() / longest > limit) return true;

  // Cutting a text changes only the tokens near the cut, and the margin is far more than those.
  constexpr size_t kMargin = 1024;
  for (size_t size = kFirstSample; size < text.size() / 2; size *= 2) {
    const size_t count = Encode(text.substr(0, size)).size();
    if (count > kMargin && count - kMargin > limit) return true;
  }
  return false;
}

std::string Tokenizer::Decode(Token token, bool starts_text) const {
  if (!Has(token)) return "";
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

std::string Tokenizer::Spell(Token token) const {
  const bool is_control = Has(token) && pieces_[token].kind == PieceKind::kControl;
  return is_control ? std::string(pieces_[token].text) : Decode(token, /*starts_text=*/false);
}

bool Tokenizer::Has(Token token) const {
  return token >= 0 && std::cmp_less(token, vocabulary().pieces.size());
}

Token Tokenizer::Find(std::string_view piece) const { return pieces_.Find(piece); }

bool Tokenizer::IsEnd(Token token) const {
  return token == vocabulary().eos || std::ranges::count(vocabulary().other_ends, token) != 0;
}

}  // namespace ullm
