#include "ullm/model/rope.h"

#include <cmath>

namespace ullm {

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
      const double angle = static_cast<double>(position) * frequency;
      *turn++ = {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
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
