// Signal handling, as far as it differs between systems, and what the shared handlers export.
#ifndef PLATFORM_COMMON_SIGNALS_H_
#define PLATFORM_COMMON_SIGNALS_H_

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "platform/platform.h"

namespace ullm::platform {

enum class Signal : uint8_t {
  kHangUp,
  kInterrupt,
  kQuit,
  kAbort,
  kBusError,
  kSegmentationFault,
  kBrokenPipe,
  kTerminate,
  kStop,  // SIGTSTP.
  kContinue,
  kFileTooLarge,
  kResize,
};

// Each system implements these. All are safe in a signal handler. ---------------------------------

// `address` is that of a fault. Other signals are blocked while a handler runs, and a system call
// that it interrupts is not restarted.
using SignalHandler = void (*)(Signal signal, uintptr_t address);
void SetHandler(Signal signal, SignalHandler handler);
void Ignore(Signal signal);
bool HasDefaultAction(Signal signal);

// Restores the default action and takes it now. Returns only if that does not end the process.
void RaiseDefault(Signal signal);

// Whether a bus error at this address can have come from a mapped file.
bool MayBeMappedFile(uintptr_t address);

void WriteFromHandler(Handle file, std::string_view text);  // Ignores failure.
[[noreturn]] void ExitAtOnce(int status);

// signals.cpp implements these. -------------------------------------------------------------------

inline std::atomic<int> interrupted{0};  // Set by a caught Ctrl-C.

// Set by terminal.cpp. A handler calls the first before the process ends, and the second after it
// has set a flag.
inline std::atomic<void (*)()> restore_terminal{nullptr};
inline std::atomic<void (*)()> wake_waiter{nullptr};

// Makes these signals clean up before they end the process, unless they are ignored or handled.
void CleanUpOn(std::initializer_list<Signal> signals);

}  // namespace ullm::platform

#endif  // PLATFORM_COMMON_SIGNALS_H_
