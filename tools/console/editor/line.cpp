#include "tools/console/editor/line.h"

#include <algorithm>

#include "ullm/text/unicode_class.h"
#include "ullm/text/utf8.h"

namespace ullm::cli {
namespace {

constexpr char32_t kZeroWidthJoiner = 0x200D;

bool ContinuesCharacter(std::u32string_view text, size_t position) {
  if (position == 0 || position >= text.size()) return false;
  if (text[position - 1] < ' ' || text[position] < ' ') return false;
  return CellWidth(text[position]) == 0 || text[position - 1] == kZeroWidthJoiner;
}

bool IsSpace(char32_t code) { return ClassOf(code) == UnicodeClass::kSpace; }

bool IsInWord(char32_t code) {
  return !IsSpace(code) && (ClassOf(code) != UnicodeClass::kOther || CellWidth(code) == 0);
}

}  // namespace

std::u32string ToCodePoints(std::string_view text) {
  const std::string printable = PrintableText(text);
  std::u32string codes;
  for (std::string_view rest = printable; !rest.empty();) {
    const Character character = FirstCharacter(rest);
    codes += character.code;
    rest.remove_prefix(character.size);
  }
  return codes;
}

std::string ToUtf8(std::u32string_view text) {
  std::string bytes;
  for (const char32_t code : text) AppendUtf8(code, bytes);
  return bytes;
}

size_t Line::CharacterBefore(size_t position) const {
  if (position > 0) --position;
  while (ContinuesCharacter(text, position)) --position;
  return position;
}

size_t Line::CharacterAfter(size_t position) const {
  if (position < text.size()) ++position;
  while (ContinuesCharacter(text, position)) ++position;
  return position;
}

size_t Line::WordBefore() const {
  size_t position = cursor;
  while (position > 0 && !IsInWord(text[position - 1])) --position;
  while (position > 0 && IsInWord(text[position - 1])) --position;
  return position;
}

size_t Line::WordAfter() const {
  size_t position = cursor;
  while (position < text.size() && !IsInWord(text[position])) ++position;
  while (position < text.size() && IsInWord(text[position])) ++position;
  return position;
}

size_t Line::SpaceBefore() const {
  size_t position = cursor;
  while (position > 0 && IsSpace(text[position - 1])) --position;
  while (position > 0 && !IsSpace(text[position - 1])) --position;
  return position;
}

size_t Line::RowStart(size_t position) const {
  return position == 0 ? 0 : text.rfind('\n', position - 1) + 1;
}

size_t Line::RowEnd(size_t position) const {
  return std::min(text.find('\n', position), text.size());
}

void Line::Insert(std::u32string_view more) {
  text.insert(cursor, more);
  cursor += more.size();
}

std::u32string Line::EraseTo(size_t position) {
  const size_t size = std::max(cursor, position) - std::min(cursor, position);
  cursor = std::min(cursor, position);
  std::u32string erased = text.substr(cursor, size);
  text.erase(cursor, size);
  return erased;
}

void Line::Transpose() {
  if (cursor == 0) return;
  if (cursor == RowEnd(cursor)) cursor = CharacterBefore(cursor);
  const std::u32string first = EraseTo(CharacterBefore(cursor));
  cursor = CharacterAfter(cursor);
  Insert(first);
}

}  // namespace ullm::cli
