#include "ullm/text/tokenizer.h"

#include <algorithm>
#include <optional>
#include <utility>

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

Tokenizer::Tokenizer(const Vocabulary& vocabulary)
    : pieces_(vocabulary), merges_(vocabulary.merges) {}

std::vector<Token> Tokenizer::Encode(std::string_view text, bool starts_text) const {
  return EncodeSpecial(
      text, [](size_t) { return false; }, {}, starts_text ? kNoToken : kOrdinaryToken);
}

// Cuts `text` at its added tokens, and gives what lies between them to BPE.
std::vector<Token> Tokenizer::EncodeSpecial(std::string_view text,
                                            const std::function<bool(size_t)>& trusted,
                                            std::span<const std::string> markers,
                                            Token after) const {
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
  const TextPieces pieces = {pieces_, marker_tokens};
  const auto allowed = [&](const Match& match) {
    size_t at = match.begin;
    while (at < match.end && (!trusted || trusted(at))) ++at;
    return at == match.end || pieces.Allows(match.token);
  };
  bool starts_text = after == kNoToken;
  Token previous = Has(after) && added.Contains(pieces_[after].text) ? after : kNoToken;
  std::vector<Token> tokens;
  for (size_t at = 0; at < text.size();) {
    const Match match = added.Find(text, at, allowed);
    std::string_view before = text.substr(at, match.begin - at);
    if (previous != kNoToken) {
      starts_text = vocabulary().prefix_after_added;
      if (pieces_[previous].rstrip) before.remove_prefix(SkipSpaces(before, 0));
    }
    if (match.token != kNoToken && pieces_[match.token].lstrip) before = WithoutFinalSpaces(before);
    if (vocabulary().algorithm == Algorithm::kByteLevel) {
      EncodeByteLevel(pieces, merges_, before, tokens);
    } else {
      EncodeSentencePiece(pieces, before, starts_text, tokens);
    }
    if (match.token != kNoToken) tokens.push_back(match.token);
    previous = match.token;
    at = match.end;
  }
  return tokens;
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
