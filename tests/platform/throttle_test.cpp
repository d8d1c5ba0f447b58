#include <gtest/gtest.h>

#include "platform/common/threads.h"

namespace ullm::platform {
namespace {

// Simulates regions of 100 microseconds' work on two threads, of which every `period`-th waits 4 ms
// for a worker that has lost its CPU. Returns the speed relative to one thread.
double SimulatedSpeedup(int period) {
  constexpr double kWork = 100e-6;
  constexpr int kRegions = 100'000;
  Throttle throttle;
  double now = 0;
  for (int region = 0, parallel = 0; region < kRegions; ++region) {
    if (!throttle.AllowsWorkers(now)) {
      now += kWork;
      continue;
    }
    const double elapsed = kWork / 2 + (++parallel % period == 0 ? 4e-3 : 0);
    now += elapsed;
    throttle.Record(kWork - elapsed, now);
  }
  return kRegions * kWork / now;
}

TEST(SerialSeconds, IgnoresOneStallButNotEmptyShares) {
  EXPECT_EQ(SerialSeconds(std::vector<double>{2, 0, 500, 3, 0}), 2 + 3 + 3);
}

TEST(Throttle, BoundsTheLossToFrequentStalls) {
  for (const int period : {1, 2, 10, 50}) EXPECT_GT(SimulatedSpeedup(period), 0.92) << period;
}

TEST(Throttle, KeepsTheWorkersThroughRareStalls) {
  EXPECT_NEAR(SimulatedSpeedup(10'000), 1 / (0.5 + 4e-3 / (10'000 * 100e-6)), 1e-6);
}

TEST(Throttle, RecoversSoonAfterALongSuspension) {
  Throttle throttle;
  throttle.Record(-3600, 3600);
  EXPECT_FALSE(throttle.AllowsWorkers(3600.5));
  EXPECT_TRUE(throttle.AllowsWorkers(3601));
}

}  // namespace
}  // namespace ullm::platform
