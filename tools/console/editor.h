// The line editor with its keyboard and screen, and file names that are typed at it.
#ifndef TOOLS_CONSOLE_EDITOR_H_
#define TOOLS_CONSOLE_EDITOR_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "platform/platform.h"

namespace ullm::cli {

struct Key {
  // A kPastedEnter had more text at once after it, in a paste that the terminal did not bracket.
  enum Code : uint8_t { kText, kControl, kEnter, kPastedEnter, kResized, kResumed, kClosed };

  // Whether it is one of these control characters and escape sequences, which spaces separate.
  bool IsAnyOf(std::string_view sequences) const;

  Code code;
  std::string bytes = {};  // Those of kText have no control characters but newline and tab.
};

inline constexpr char kCtrlC[] = "\3";

// Puts the terminal on standard input in raw mode, and decodes what is typed.
class Keyboard {
 public:
  Keyboard();

  // Waits up to `seconds` for a key, or without limit if that is negative. Returns whether there is
  // one.
  bool Wait(double seconds);
  bool HasKey() const { return !keys_.empty(); }
  Key Next();

  // Whether Ctrl-C was pressed. If so, it and the keys before it are dropped; otherwise they wait.
  bool TakeInterrupt();

 private:
  void Poll(double seconds);
  std::string ReadAvailable();

  std::deque<Key> keys_;
  bool closed_ = false;
  std::optional<platform::RawMode> raw_mode_;
};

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

struct Completion {
  std::string text;   // Replaces everything before the cursor.
  std::string label;  // Shown when there are several.
};

// A line editor with Emacs keys. The terminal is in raw mode for as long as it lives, so keys that
// are typed between calls are kept and not echoed.
class LineEditor {
 public:
  struct Hooks {
    // The completions of the text before the cursor. If there is no list, Tab inserts a tab.
    std::function<std::optional<std::vector<Completion>>(std::string_view text)> complete;
    // Does a short piece of other work while no key is waiting. Returns whether more is left.
    std::function<bool()> idle;
  };

  // Whether standard input and standard error are a terminal that can move its cursor.
  static bool IsSupported();

  explicit LineEditor(Hooks hooks) : hooks_(std::move(hooks)) {}

  // A paste is part of one line, newlines included. Empty after Ctrl-D or Ctrl-C with nothing
  // typed.
  std::optional<std::string> ReadLine(std::string_view prompt);

  bool interrupted() const { return interrupted_; }  // The last ReadLine() ended with Ctrl-C.
  bool TakeInterrupt() { return keyboard_.TakeInterrupt(); }

  // For Up and Ctrl-R to recall. Returns false, and adds nothing, if it repeats the last line.
  bool AddToHistory(const std::string& line);

 private:
  Key NextKey(std::string_view prompt);
  void Edit(const Key& key);
  void Kill(size_t position);
  void MoveVertically(bool up);
  void Recall(size_t index);
  Key Search();
  void Complete();

  Hooks hooks_;
  Keyboard keyboard_;
  Screen screen_;
  std::vector<std::string> history_;
  std::u32string killed_;  // For Ctrl-Y.
  bool interrupted_ = false;

  // The state of one ReadLine().
  std::string_view prompt_;
  Line line_;
  std::vector<std::string> entries_;  // The history and then the new line, with any edits.
  size_t entry_ = 0;
  bool has_idle_work_ = false;
  bool has_killed_ = false;    // With this key,
  bool follows_kill_ = false;  // and with the one before.
};

// Removes quotes, undoes the backslashes that Terminal adds to a dropped file, and expands "~/".
std::string ParseTypedPath(std::string_view typed);

// The files and folders that `typed` could be the start of, each escaped as ParseTypedPath()
// expects.
std::vector<Completion> CompletePath(std::string_view typed);

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_EDITOR_H_
