// Rotary position embedding.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "ullm/model/transformer.h"

namespace ullm {
namespace {

// By their Taylor series, which cost a G5 less than libm's functions and are as exact as a float
// can show. glibc's also use mffsl, on which QEMU 7.2 traps before POWER9.
std::pair<double, double> CosineAndSine(double angle) {
  constexpr double kCircle = 2 * std::numbers::pi;
  constexpr double kRounder = 0x1.8p52;  // A sum with this has no bits left for a fraction.
  const double x = angle - (angle * (1 / kCircle) + kRounder - kRounder) * kCircle;
  double cosine = 1;
  double sine = 1;
#pragma GCC unroll 12
  for (int n = 24; n > 0; n -= 2) {
    cosine = 1 - cosine * (x * x * (1.0 / (n * (n - 1))));
    sine = 1 - sine * (x * x * (1.0 / (n * (n + 1))));
  }
  return {cosine, sine * x};
}

}  // namespace

RopeTable::RopeTable(const Checkpoint& checkpoint, size_t batch)
    : pairing_(checkpoint.rope.pairing), pairs_(checkpoint.shape.head_size / 2) {
  for (const LayerWeights& layer : checkpoint.layers) {
    if (layer.config.rope == LayerRope::kNone) continue;
    auto& [frequencies, rotations] = angles_[static_cast<size_t>(layer.config.rope)];
    const Rope& rope =
        layer.config.rope == LayerRope::kLocal ? checkpoint.local_rope : checkpoint.rope;
    for (size_t j = frequencies.size(); j < pairs_; ++j) {
      const double exponent = -static_cast<double>(j) / static_cast<double>(pairs_);
      const double divisor = rope.divisors.empty() ? 1 : rope.divisors[j];
      frequencies.push_back(std::pow(rope.base, exponent) / rope.linear_factor / divisor);
    }
    rotations.resize(batch * pairs_);
  }
}

void RopeTable::SetPosition(size_t token, size_t position) {
  for (auto& [frequencies, rotations] : angles_) {
    for (size_t j = 0; j < frequencies.size(); ++j) {
      const auto [cosine, sine] = CosineAndSine(static_cast<double>(position) * frequencies[j]);
      rotations[token * pairs_ + j] = {static_cast<float>(cosine), static_cast<float>(sine)};
    }
  }
}

void RopeTable::Apply(LayerRope rope, size_t token, const float* head, float* out) const {
  if (rope == LayerRope::kNone) {
    std::copy_n(head, 2 * pairs_, out);
    return;
  }
  const size_t step = pairing_ == RopePairing::kAdjacent ? 2 : 1;
  const size_t partner = pairing_ == RopePairing::kAdjacent ? 1 : pairs_;
  const Rotation* rotations = &angles_[static_cast<size_t>(rope)].rotations[token * pairs_];
  for (size_t j = 0; j < pairs_; ++j, head += step, out += step) {
    const auto [cosine, sine] = rotations[j];
    const float a = head[0];
    const float b = head[partner];
    out[0] = a * cosine - b * sine;
    out[partner] = a * sine + b * cosine;
  }
}

}  // namespace ullm
