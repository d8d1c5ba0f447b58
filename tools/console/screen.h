// The text in the line editor, and how it is drawn.
#ifndef TOOLS_CONSOLE_SCREEN_H_
#define TOOLS_CONSOLE_SCREEN_H_

#include <string>
#include <string_view>
#include <vector>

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

// Draws a prompt and a Line on standard error, from the start of the cursor's row. It needs only
// the VT100's sequences for moving the cursor and erasing.
class Screen {
 public:
  // Rewrites what has changed. A line that is taller than the window scrolls with its cursor.
  void Draw(std::string_view prompt, const Line& line);

  // Draws all of the line, and moves to a new row.
  void Finish(std::string_view prompt, const Line& line);

  void Invalidate() { rows_.assign(1, "\n"); }  // The next Draw() rewrites every row.
  void Forget() { *this = {}; }                 // The next Draw() starts on the cursor's row.

 private:
  struct Cell {
    size_t row = 0;
    size_t column = 0;
  };
  struct Layout {
    std::vector<std::string> rows;
    Cell cursor;
    bool cursor_at_end;
  };

  static Layout Wrap(std::string_view prompt, const Line& line);
  void Show(Layout layout);

  std::vector<std::string> rows_;  // As they are on the screen.
  Cell cursor_;
  bool cursor_at_end_ = false;
  size_t top_ = 0;  // The first row of the layout that is visible.
};

size_t CellsOf(std::u32string_view text);

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_SCREEN_H_
