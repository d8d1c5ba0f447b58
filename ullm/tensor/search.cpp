// The search for a block's scales and levels.
#include <algorithm>
#include <cmath>

#include "ullm/tensor/encode.h"
#include "ullm/tensor/unpack.h"

namespace ullm {
namespace {

// The candidate scales are tried side by side, in loops that a compiler can vectorise.
constexpr size_t kCandidates = 32;
using Lanes = std::array<float, kCandidates>;

// Written so that a NaN becomes `lowest`.
float Clamp(float value, float lowest, float highest) {
  const float raised = value > lowest ? value : lowest;
  return raised < highest ? raised : highest;
}

// Rounds by adding a number so large that the sum has no fraction, which needs no call to libm.
float NearestInteger(float value, Grid::Bounds bounds) {
  constexpr float kNoFraction = 0x1.8p23F;
  return Clamp(value, static_cast<float>(bounds.lowest), static_cast<float>(bounds.highest)) +
         kNoFraction - kNoFraction;
}

float NearestHalf(float value) {
  return WidenHalf(FloatToHalf(Clamp(value, -kLargestHalf, kLargestHalf)));
}

// The nearest IQ4 level to x is at index 2x + 256, rounded down: midpoints are multiples of 1/2.
constexpr auto kNearestIq4Level = [] {
  const auto& levels = layout::Iq4Nl::kLevels;
  std::array<float, 512> table{};
  for (int i = 0, level = 0; i < 512; ++i) {
    if (level < 15 && i - 256 >= levels[level] + levels[level + 1]) ++level;
    table[i] = levels[level];
  }
  return table;
}();

Lanes NearestLevels(const Grid& grid, Lanes values) {
  if (grid.nonlinear) {
    for (float& value : values) value = Clamp(2 * value + 256, 0, 511);
    for (float& value : values) value = kNearestIq4Level[static_cast<int>(value)];
  } else {
    for (float& value : values) value = NearestInteger(value, grid.levels);
  }
  return values;
}

// A group's value is scale * level + min.
struct Line {
  float scale;
  float min;
};

// What the candidates for a group are made from.
struct Extent {
  float extreme;
  float least;
  float greatest;
};

Extent ExtentOf(const Grid& grid, std::span<const float> values) {
  const auto [least, greatest] = std::ranges::minmax(values);
  // Submins have one sign, so a group that has one must reach down to zero.
  return {Extreme(values), grid.has_subscales() ? std::min(least, 0.0F) : least, greatest};
}

// Candidate 0 puts the outermost values on the outermost levels. The others leave some room there,
// or clip by up to a level and a half.
Line Candidate(const Grid& grid, const Extent& extent, size_t index) {
  const auto lowest = static_cast<float>(grid.levels.lowest);
  const auto highest = static_cast<float>(grid.levels.highest);
  const auto between = [&](float first, float last, size_t position) {
    return index == 0 ? 0 : first + (last - first) * static_cast<float>(position) / kCandidates;
  };
  if (grid.has_min()) {
    // A stride of 13 spreads the 32 pairs evenly over the square.
    const float below = between(-0.7F, 0.9F, index);
    const float above = between(-0.7F, 0.9F, index * 13 % kCandidates);
    const float scale = (extent.greatest - extent.least) / (highest + below + above);
    return {scale, extent.least + below * scale};
  }
  // The IQ4 levels are not symmetric, so either end may suit the extreme value.
  const float end = grid.nonlinear && index % 2 == 1 ? highest : lowest;
  const float step = grid.nonlinear ? 20 : 1;
  return {extent.extreme / (end * (1 + between(-0.16F, 1.4F * step / std::abs(end), index))), 0};
}

// The candidates, moved to what the block can store.
struct Candidates {
  Lanes scales;
  Lanes mins;
  Lanes subscales;
  Lanes submins;
};

Candidates CandidatesFor(const Grid& grid, const Group& group, const BlockCodes& codes) {
  std::array<float, kLargestGroup> targets{};
  for (size_t j = 0; j < grid.group; ++j) targets[j] = group.values[j] + group.carried[j];
  const Extent extent = ExtentOf(grid, std::span(targets).first(grid.group));
  Candidates all{};
  for (size_t c = 0; c < kCandidates; ++c) {
    const Line line = Candidate(grid, extent, c);
    if (grid.has_subscales()) {
      all.subscales[c] = NearestInteger(line.scale * Inverse(codes.scale), grid.subscales);
      all.submins[c] = NearestInteger(line.min * Inverse(codes.min), grid.subscales);
      all.scales[c] = codes.scale * all.subscales[c];
      all.mins[c] = codes.min * all.submins[c];
    } else {
      all.scales[c] = NearestHalf(line.scale);
      all.mins[c] = grid.has_min() ? NearestHalf(line.min) : 0;
    }
  }
  return all;
}

Lanes TargetsOf(const Group& group, size_t j, const Lanes* errors) {
  Lanes targets;
  targets.fill(group.values[j] + group.carried[j]);
  if (group.feedback == nullptr) return targets;
  for (size_t i = 0; i < j; ++i) {
    const float share = group.feedback[j * kLargestGroup + i];
#pragma GCC unroll 8
    for (size_t c = 0; c < kCandidates; ++c) targets[c] += share * errors[i][c];
  }
  return targets;
}

}  // namespace

float Extreme(std::span<const float> values) {
  float extreme = 0;
  for (const float value : values) {
    if (std::abs(value) > std::abs(extreme)) extreme = value;
  }
  return extreme;
}

float Inverse(float scale) { return std::abs(scale) > 0x1p-120F ? 1 / scale : 0; }

BlockCodes StartBlock(const Grid& grid, std::span<const float> values) {
  if (!grid.has_subscales()) return {};
  Line widest = {0, 0};
  for (; !values.empty(); values = values.subspan(grid.group)) {
    const Line line = Candidate(grid, ExtentOf(grid, values.first(grid.group)), 0);
    if (std::abs(line.scale) > std::abs(widest.scale)) widest.scale = line.scale;
    widest.min = std::min(widest.min, line.min);
  }
  const auto [lowest, highest] = grid.subscales;
  const auto end = static_cast<float>(lowest < 0 ? lowest : highest);
  return {NearestHalf(widest.scale / end), NearestHalf(widest.min / end)};
}

float RoundGroup(const Grid& grid, const Group& group, BlockCodes& codes, float* errors) {
  const Candidates all = CandidatesFor(grid, group, codes);
  Lanes inverses;
  std::ranges::transform(all.scales, inverses.begin(), Inverse);

  std::array<Lanes, kLargestGroup> levels;
  std::array<Lanes, kLargestGroup> misses;
  Lanes losses{};
  for (size_t j = 0; j < grid.group; ++j) {
    const Lanes targets = TargetsOf(group, j, misses.data());
    Lanes exact;
    for (size_t c = 0; c < kCandidates; ++c) exact[c] = (targets[c] - all.mins[c]) * inverses[c];
    levels[j] = NearestLevels(grid, exact);
    const float value = group.values[j];
    const float weight = group.weights[j];
    for (size_t c = 0; c < kCandidates; ++c) {
      const float rounded = all.scales[c] * levels[j][c] + all.mins[c];
      misses[j][c] = value - rounded;
      losses[c] += weight * (targets[c] - rounded) * (targets[c] - rounded);
    }
  }

  const auto best = static_cast<size_t>(std::ranges::min_element(losses) - losses.begin());
  if (grid.has_subscales()) {
    const size_t index = group.columns[0] % grid.block() / grid.group;
    codes.subscales[index] = static_cast<int8_t>(all.subscales[best]);
    codes.submins[index] = static_cast<int8_t>(all.submins[best]);
  } else {
    codes.scale = all.scales[best];
    codes.min = all.mins[best];
  }
  for (size_t j = 0; j < grid.group; ++j) {
    codes.levels[group.columns[j] % grid.block()] = static_cast<int8_t>(levels[j][best]);
    errors[j] = misses[j][best];
  }
  return losses[best];
}

}  // namespace ullm
