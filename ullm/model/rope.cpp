#include "ullm/model/rope.h"

#include <cmath>
#include <numbers>
#include <utility>

namespace ullm {
namespace {

// By their series. glibc's sin, cos and ceil use mffsl, on which QEMU 7.2 traps before POWER9.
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

Rotator::Rotator(const Rope& rope, size_t head_size, size_t batch)
    : pairing_(rope.pairing), frequencies_(head_size / 2), turns_(batch * frequencies_.size()) {
  const auto pairs = static_cast<double>(frequencies_.size());
  for (size_t j = 0; j < frequencies_.size(); ++j) {
    frequencies_[j] = std::pow(rope.base, -static_cast<double>(j) / pairs) / rope.linear_factor;
    if (!rope.divisors.empty()) frequencies_[j] /= rope.divisors[j];
  }
}

void Rotator::MoveTo(size_t first, size_t tokens) {
  auto turn = turns_.begin();
  for (size_t position = first; position < first + tokens; ++position) {
    for (const double frequency : frequencies_) {
      const auto [cosine, sine] = CosineAndSine(static_cast<double>(position) * frequency);
      *turn++ = {static_cast<float>(cosine), static_cast<float>(sine)};
    }
  }
}

void Rotator::Rotate(size_t token, const float* head, float* out) const {
  const size_t pairs = frequencies_.size();
  const size_t step = pairing_ == RopePairing::kAdjacent ? 2 : 1;
  const size_t partner = pairing_ == RopePairing::kAdjacent ? 1 : pairs;
  const Turn* turns = &turns_[token * pairs];
  for (size_t j = 0; j < pairs; ++j, head += step, out += step) {
    const auto [cosine, sine] = turns[j];
    const float a = head[0];
    const float b = head[partner];
    out[0] = a * cosine - b * sine;
    out[partner] = a * sine + b * cosine;
  }
}

}  // namespace ullm
