#include "ullm/text/byte_level.h"

#include <array>

#include "ullm/text/nfc.h"
#include "ullm/text/pair_merger.h"
#include "ullm/text/splitter.h"
#include "ullm/text/utf8.h"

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

class ByteLevelEncoder {
 public:
  ByteLevelEncoder(const TextPieces& pieces, const MergeTable& merges, std::vector<Token>& tokens)
      : pieces_(pieces),
        merges_(merges),
        tokens_(tokens),
        merger_([this](auto left, auto right) { return Rank(left, right); }) {}

  void Encode(std::string_view text) {
    while (!text.empty()) EncodeWord(TakeWord(pieces_.table.vocabulary().splitter, text));
  }

 private:
  std::optional<PairMerger::Rank> Rank(std::string_view left, std::string_view right) {
    return merges_.Find(merge_.assign(left).append(1, ' ').append(right));
  }

  void EncodeWord(std::string_view word) {
    if (pieces_.table.vocabulary().ignore_merges && Emit(Spell(word))) return;
    const std::string spelt = SpellKnownBytes(word);
    for (const std::string_view part : merger_.Merge(spelt)) {
      if (Emit(part)) continue;
      // The merges have led to a control token, or to no piece at all.
      for (const char byte : DecodeByteLevel(part)) Emit(Spell({&byte, 1}));
    }
  }

  // SmolLM2 has no piece for some bytes. As in the tokenizers library, they are dropped first.
  std::string SpellKnownBytes(std::string_view word) const {
    std::string spelt;
    for (const char byte : word) {
      const std::string character = Spell({&byte, 1});
      if (pieces_.Find(character) != kNoToken) spelt += character;
    }
    return spelt;
  }

  static std::string Spell(std::string_view bytes) {
    std::string spelt;
    for (const char byte : bytes) AppendUtf8(kCharacterOfByte[static_cast<uint8_t>(byte)], spelt);
    return spelt;
  }

  bool Emit(std::string_view piece) {
    const Token token = pieces_.Find(piece);
    if (token != kNoToken) tokens_.push_back(token);
    return token != kNoToken;
  }

  const TextPieces& pieces_;
  const MergeTable& merges_;
  std::vector<Token>& tokens_;
  PairMerger merger_;
  std::string merge_;
};

}  // namespace

void EncodeByteLevel(const TextPieces& pieces, const MergeTable& merges, std::string_view text,
                     std::vector<Token>& tokens) {
  ByteLevelEncoder encoder(pieces, merges, tokens);
  if (pieces.table.vocabulary().nfc) return encoder.Encode(ToNfc(text));
  encoder.Encode(text);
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
