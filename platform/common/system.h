// What each system implements for the code in common/, and what that code exports to it.
#ifndef PLATFORM_COMMON_SYSTEM_H_
#define PLATFORM_COMMON_SYSTEM_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "platform/platform.h"

namespace ullm::platform {

// Signals. All of this is safe in a handler. ------------------------------------------------------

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

// `address` is that of a fault. Other signals are blocked while a handler runs, and a system call
// that it interrupts is not restarted.
using SignalHandler = void (*)(Signal signal, uintptr_t address);
void SetHandler(Signal signal, SignalHandler handler);  // Null ignores the signal.
bool HasDefaultAction(Signal signal);

// Restores the default action and takes it now. Returns only if that does not end the process.
void RaiseDefault(Signal signal);

// Whether a bus error at this address can have come from a mapped file.
bool MayBeMappedFile(uintptr_t address);

void WriteFromHandler(Handle file, std::string_view text);  // Ignores failure.
[[noreturn]] void ExitAtOnce(int status);

// The terminal on standard input. The first three ignore failure, and are safe in a handler. ------

bool IsInBackground();
void SaveTerminalMode();
void SetTerminalMode(bool raw);  // Otherwise the saved one.

struct Pipe {
  Handle reader;
  Handle writer;
};

Pipe CreatePipe();  // Writing to it never blocks.

// Threads -----------------------------------------------------------------------------------------

inline constexpr int kMostShares = 1024;

// Returns how many threads there are now, up to `wanted` and counting the caller.
int StartTeam(int wanted);

// Calls function(context, 0 to shares - 1) on a team that has reached `threads`, which is no less.
// If `is_static`, each share waits for a thread of its own; otherwise any thread may take it.
void RunOnTeam(int threads, int shares, bool is_static, PartFunction function, const void* context);

// What common/ itself supplies --------------------------------------------------------------------

// Darwin refuses to move more than INT_MAX bytes in one call.
inline constexpr size_t kLargestTransfer = size_t{1} << 30;

// These bits of st_mode are the same on every Unix.
constexpr FileKind KindOfMode(uint32_t mode) {
  if ((mode & 0170000) == 0100000) return FileKind::kRegular;
  return (mode & 0170000) == 0040000 ? FileKind::kFolder : FileKind::kStream;
}

inline std::atomic<int> interrupted{0};  // Set by a caught Ctrl-C.

// How long one thread would have taken for all of a region's shares. The longest may include a wait
// for a CPU, so it counts as no longer than the next.
inline double SerialSeconds(std::span<const double> shares) {
  double sum = 0;
  double longest = 0;
  double second_longest = 0;
  for (const double share : shares) {
    sum += share;
    second_longest = std::max(second_longest, std::min(share, longest));
    longest = std::max(longest, share);
  }
  return sum - longest + second_longest;
}

// Adds up the time that using workers has saved or lost. After a net loss the caller runs alone for
// kBackoff times as long, so a busy machine costs at most one part in kBackoff. Times are seconds.
class Throttle {
 public:
  bool AllowsWorkers(double now) const { return now >= alone_until_; }

  void Record(double saved, double now) {
    balance_ = std::min(balance_ + saved, kMaxCredit);
    if (balance_ > -kMaxDebt) return;
    alone_until_ = now + std::min(-balance_ * kBackoff, kMaxAlone);
    balance_ = 0;
  }

 private:
  static constexpr double kMaxCredit = 0.05;  // Covers a few time slices lost on an idle machine.
  static constexpr double kMaxDebt = 0.002;   // Covers waking the workers.
  static constexpr double kBackoff = 16;
  static constexpr double kMaxAlone = 1;  // The loss may have been Ctrl-Z or a sleeping laptop.

  double balance_ = 0;
  double alone_until_ = 0;
};

}  // namespace ullm::platform

#endif  // PLATFORM_COMMON_SYSTEM_H_
