// The team of threads that each system supplies, and the rule for when to use it.
#ifndef PLATFORM_COMMON_THREADS_H_
#define PLATFORM_COMMON_THREADS_H_

#include <algorithm>

#include "platform/platform.h"

namespace ullm::platform {

inline constexpr int kMostShares = 1024;

// Returns how many threads there are now, up to `wanted` and counting the caller.
int StartTeam(int wanted);

// Calls function(context, 0 to shares - 1) on a team that has reached `threads`, which is no less.
// If `is_static`, each share waits for a thread of its own; otherwise any thread may take it.
void RunOnTeam(int threads, int shares, bool is_static, PartFunction function, const void* context);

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

#endif  // PLATFORM_COMMON_THREADS_H_
