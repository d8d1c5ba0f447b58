#ifndef TOOLS_CONSOLE_EDITOR_SCREEN_H_
#define TOOLS_CONSOLE_EDITOR_SCREEN_H_

#include <string>
#include <string_view>
#include <vector>

#include "tools/console/editor/line.h"

namespace ullm::cli {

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

// The size of the window on standard error; 24 by 80 if it is unknown.
size_t WindowRows();
size_t WindowColumns();

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_EDITOR_SCREEN_H_
