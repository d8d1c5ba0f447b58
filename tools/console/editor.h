// The line editor, and file names that are typed at it, where no shell has expanded them.
#ifndef TOOLS_CONSOLE_EDITOR_H_
#define TOOLS_CONSOLE_EDITOR_H_

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/console/keyboard.h"
#include "tools/console/screen.h"

namespace ullm::cli {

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
  bool follows_kill_ = false;
};

// Removes quotes, undoes the backslashes that Terminal adds to a dropped file, and expands "~/".
std::string ParseTypedPath(std::string_view typed);

// The files and folders that `typed` could be the start of, each escaped as ParseTypedPath()
// expects.
std::vector<Completion> CompletePath(std::string_view typed);

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_EDITOR_H_
