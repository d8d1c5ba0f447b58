#include "ullm/text/vocabulary.h"

#include "ullm/base/utf8.h"

namespace ullm {
namespace {

// Pieces spell each byte as a visible character: its own in Latin-1, or else the next from U+0100.
constexpr auto kCharacterOfByte = [] {
  std::array<char16_t, 256> characters{};
  char16_t spare = 0x100;
  for (char16_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = visible ? byte : spare++;
  }
  return characters;
}();

constexpr auto kByteOfCharacter = [] {
  std::array<uint8_t, 0x144> bytes{};
  for (size_t byte = 0; byte < 256; ++byte) {
    bytes[kCharacterOfByte[byte]] = static_cast<uint8_t>(byte);
  }
  return bytes;
}();

}  // namespace

void RequireSameVocabulary(const Vocabulary& ours, const Vocabulary& theirs, size_t spare) {
  const size_t shared = std::min(ours.pieces.size(), theirs.pieces.size());
  if (std::max(ours.pieces.size(), theirs.pieces.size()) - shared > spare) {
    Fail(Fault::kUnsupported, "its vocabulary differs: {} tokens against {}", ours.pieces.size(),
         theirs.pieces.size());
  }
  for (size_t i = 0; i < shared; ++i) {
    const Piece& a = ours.pieces[i];
    const Piece& b = theirs.pieces[i];
    if (a.kind != PieceKind::kNormal || b.kind != PieceKind::kNormal || a.text == b.text) continue;
    Fail(Fault::kUnsupported, "its vocabulary differs: token {} is {} against {}", i, Quote(a.text),
         Quote(b.text));
  }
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
  return ParseNumber<uint8_t>(piece.substr(3, 2), 16);
}

std::string SpellByteLevel(std::string_view bytes) {
  std::string spelt;
  for (const char byte : bytes) AppendUtf8(kCharacterOfByte[static_cast<uint8_t>(byte)], spelt);
  return spelt;
}

std::string DecodeByteLevel(std::string_view piece) {
  std::string bytes;
  for (std::string_view rest = piece; !rest.empty();) {
    const Character character = FirstCharacter(rest);
    const uint8_t byte =
        character.code < kByteOfCharacter.size() ? kByteOfCharacter[character.code] : 0;
    if (kCharacterOfByte[byte] != character.code) return std::string(piece);  // It is literal text.
    bytes += static_cast<char>(byte);
    rest.remove_prefix(character.size);
  }
  return bytes;
}

}  // namespace ullm
