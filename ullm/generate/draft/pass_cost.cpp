#include "ullm/generate/draft/pass_cost.h"

#include <algorithm>

namespace ullm {
namespace {

// A G5's cycles for a weight, fitted to the "pass" rows of tools/measure/speed.py. A pass waits
// either for the bus or for the core. The first guesses use time that the core would have spent
// waiting.
constexpr float kBusBytesPerCycle = 1.25F;
constexpr float kUnpackCycles = 0.2F;
constexpr float kTokenCycles = 0.105F;
constexpr float kTokenCyclesBesideTheBus = 0.025F;

// Noise must never make a guess look free, or a long run of right guesses look worthless.
constexpr float kLeastPerGuess = 0.05F;
constexpr float kMostPerGuess = 0.7F;
constexpr float kSmoothing = 0.25F;

template <class Measure>
float SumOverMatrices(const Checkpoint& checkpoint, const Measure& measure) {
  uint64_t sum = measure(checkpoint.classifier);
  for (const LayerWeights& w : checkpoint.layers) {
    for (const Matrix* matrix : {&w.query, &w.key, &w.value, &w.output, &w.gate, &w.up, &w.down}) {
      sum += measure(*matrix);
    }
  }
  return static_cast<float>(sum);
}

}  // namespace

float PassBytes(const Checkpoint& checkpoint) {
  return SumOverMatrices(checkpoint, [](const Matrix& matrix) { return StorageBytes(matrix); });
}

PassCost::PassCost(const Checkpoint& checkpoint, bool timed) : timed_(timed) {
  const float weights = SumOverMatrices(
      checkpoint, [](const Matrix& matrix) { return uint64_t{matrix.rows} * matrix.columns; });
  // A float type's bytes and multiplies both grow, so it gains no more than an 8-bit one.
  bus_cycles_ = std::min(PassBytes(checkpoint) / weights, 1.1F) / kBusBytesPerCycle;
}

float PassCost::Of(size_t guesses) const {
  if (timed_) return 1 + per_guess_ * static_cast<float>(guesses);
  const auto cycles = [&](float tokens) {
    return std::max(bus_cycles_ + kTokenCyclesBesideTheBus * tokens,
                    kUnpackCycles + kTokenCycles * tokens);
  };
  return cycles(static_cast<float>(guesses + 1)) / cycles(1);
}

void PassCost::Record(size_t guesses, double seconds) {
  if (!timed_) return;
  if (guesses == 0) {
    // A pass can be delayed but not hurried, so a quick one counts at once.
    const double smoothed = plain_seconds_ + kSmoothing * (seconds - plain_seconds_);
    plain_seconds_ = plain_seconds_ > 0 ? std::min(seconds, smoothed) : seconds;
  } else if (plain_seconds_ > 0) {
    const auto seen =
        static_cast<float>(seconds / plain_seconds_ - 1) / static_cast<float>(guesses);
    per_guess_ += kSmoothing * (std::clamp(seen, kLeastPerGuess, kMostPerGuess) - per_guess_);
  }
}

}  // namespace ullm
