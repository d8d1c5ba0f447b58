// What a line editor needs from the terminal on standard input. Use it from one thread.
#ifndef PLATFORM_TERMINAL_H_
#define PLATFORM_TERMINAL_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "platform/platform.h"

namespace ullm::platform {

struct WindowSize {
  int rows = 0;  // Both are 0 if unknown.
  int columns = 0;
};

WindowSize TerminalSize(Handle terminal);

// The most bytes that a line can hold outside raw mode, counting its newline.
size_t CanonicalLineLimit();

// While this lives, keys arrive at once, unechoed and untranslated: Return is "\r", and Ctrl-C the
// byte 3. Output still turns "\n" into "\r\n". The terminal is restored by the destructor, by every
// exit that a signal causes, and from Ctrl-Z until the process is in the foreground again. Keys
// typed ahead are kept. Only one may exist at a time.
class RawMode {
 public:
  // These are written to standard error at each change of mode, and must outlive this object.
  RawMode(std::string_view on_enter, std::string_view on_leave);
  RawMode(const RawMode&) = delete;
  RawMode& operator=(const RawMode&) = delete;
  ~RawMode();
};

enum class TerminalEvent : uint8_t {
  kTimeout,
  kInput,        // Read(kStandardInput) will not block. It may report the end of input.
  kInterrupted,  // TakeInterrupt() would return true.
  kResized,      // In raw mode only.
  kResumed,      // In raw mode only: the process was stopped, so the line must be drawn again.
};

// Waits at most `seconds`, or without limit if that is negative. Input may be a pipe or a file too.
TerminalEvent WaitForInput(double seconds);

}  // namespace ullm::platform

#endif  // PLATFORM_TERMINAL_H_
