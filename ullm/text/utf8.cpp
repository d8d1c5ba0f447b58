#include "ullm/text/utf8.h"

#include <utility>

namespace ullm {
namespace {

bool IsHidden(char32_t code) {
  if (code == '\n' || code == '\t') return false;
  return code < 0x20 || (code >= 0x7F && code <= 0x9F);
}

// Four first bytes narrow the second, to shut out overlong forms, surrogates and codes too large.
std::pair<uint8_t, uint8_t> SecondByteRange(uint8_t first) {
  if (first == 0xE0) return {0xA0, 0xBF};
  if (first == 0xED) return {0x80, 0x9F};
  if (first == 0xF0) return {0x90, 0xBF};
  if (first == 0xF4) return {0x80, 0x8F};
  return {0x80, 0xBF};
}

}  // namespace

Character FirstCharacter(std::string_view text) {
  using enum Character::State;
  const auto first = static_cast<uint8_t>(text.front());
  if (first < 0x80) return {first, 1, kWhole};
  if (first < 0xC2 || first > 0xF4) return {kReplacementCharacter, 1, kBroken};

  const uint8_t size = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
  char32_t code = first & (0x7FU >> size);
  auto [lowest, highest] = SecondByteRange(first);
  for (uint8_t i = 1; i < size; ++i) {
    if (i == text.size()) return {kReplacementCharacter, i, kUnfinished};
    const auto byte = static_cast<uint8_t>(text[i]);
    if (byte < lowest || byte > highest) return {kReplacementCharacter, i, kBroken};
    code = code << 6 | (byte & 0x3FU);
    lowest = 0x80;
    highest = 0xBF;
  }
  return {code, size, kWhole};
}

void AppendUtf8(char32_t code, std::string& text) {
  if (code < 0x80) return text.push_back(static_cast<char>(code));
  const int size = code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
  int shift = 6 * (size - 1);
  text.push_back(static_cast<char>(0xFF00U >> size | code >> shift));
  while ((shift -= 6) >= 0) text.push_back(static_cast<char>(0x80 | (code >> shift & 0x3F)));
}

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    if (character.state != Character::State::kWhole) return false;
    text.remove_prefix(character.size);
  }
  return true;
}

std::string Utf8Stream::Push(std::string_view bytes) {
  std::string shown;
  std::string_view rest = pending_.append(bytes);
  while (!rest.empty()) {
    const Character character = FirstCharacter(rest);
    if (character.state == Character::State::kUnfinished) break;
    if (!IsHidden(character.code)) AppendUtf8(character.code, shown);
    rest.remove_prefix(character.size);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return shown;
}

std::string Utf8Stream::Finish() {
  std::string shown;
  if (!pending_.empty()) AppendUtf8(kReplacementCharacter, shown);
  pending_.clear();
  return shown;
}

}  // namespace ullm
