// What each system implements for terminal.cpp.
#ifndef PLATFORM_COMMON_TERMINAL_H_
#define PLATFORM_COMMON_TERMINAL_H_

#include <cstdint>

#include "platform/platform.h"

namespace ullm::platform {

// A whole word, for which a G3 has atomic instructions.
enum class TerminalMode : uint32_t { kSaved, kRaw, kRawWithInterrupts };

// Both act on standard input. Setting a mode ignores failure, and is safe in a signal handler.
void SaveTerminalMode();
void SetTerminalMode(TerminalMode mode);

struct Pipe {
  Handle reader;
  Handle writer;
};

Pipe CreatePipe();  // Writing to it never blocks.

}  // namespace ullm::platform

#endif  // PLATFORM_COMMON_TERMINAL_H_
