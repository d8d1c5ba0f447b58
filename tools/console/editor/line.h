#ifndef TOOLS_CONSOLE_EDITOR_LINE_H_
#define TOOLS_CONSOLE_EDITOR_LINE_H_

#include <string>
#include <string_view>

namespace ullm::cli {

// Control characters other than newline and tab are dropped, and broken UTF-8 becomes U+FFFD.
std::u32string ToCodePoints(std::string_view text);
std::string ToUtf8(std::u32string_view text);

// The text that is being edited, which may hold newlines. The queries return positions in it.
struct Line {
  // A character includes the combining marks after it, and whatever a zero-width joiner attaches.
  size_t CharacterBefore(size_t position) const;
  size_t CharacterAfter(size_t position) const;

  size_t WordBefore() const;  // A word is letters and digits.
  size_t WordAfter() const;
  size_t SpaceBefore() const;  // The start of the last stretch without white space.

  size_t RowStart(size_t position) const;  // Rows end at newlines.
  size_t RowEnd(size_t position) const;

  void Insert(std::u32string_view more);
  std::u32string EraseTo(size_t position);  // From the cursor, either way. Returns what it erased.
  void Transpose();                         // Swaps the characters around the cursor.

  std::u32string text;
  size_t cursor = 0;
};

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_EDITOR_LINE_H_
