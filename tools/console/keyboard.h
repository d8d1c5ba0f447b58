#ifndef TOOLS_CONSOLE_KEYBOARD_H_
#define TOOLS_CONSOLE_KEYBOARD_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "platform/platform.h"

namespace ullm::cli {

struct Key {
  enum Code : uint8_t {
    kText,
    kEnter,
    kPastedEnter,  // More text followed at once, in a paste that the terminal did not bracket.
    kTab,
    kInterrupt,
    kEndOrDelete,
    kLeft,
    kRight,
    kUp,
    kDown,
    kHome,
    kEnd,
    kWordLeft,
    kWordRight,
    kBackspace,
    kDelete,
    kKillWordLeft,
    kKillWordRight,
    kKillToSpace,
    kKillToStart,
    kKillToEnd,
    kYank,
    kTranspose,
    kSearch,
    kCancel,
    kClearScreen,
    // Events that are not keys.
    kResized,
    kResumed,
    kClosed,
  };

  Code code;
  std::u32string text = {};  // For kText. It has no control characters but newline and tab.
};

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

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_KEYBOARD_H_
