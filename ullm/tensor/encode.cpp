#include "ullm/tensor/encode.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "ullm/tensor/encode_search.h"
#include "ullm/tensor/half.h"
#include "ullm/tensor/type.h"

namespace ullm {
namespace {

using Values = std::span<const float>;

// Written so that a NaN becomes 0, since casting one differs between CPUs.
int Truncate(float level, int highest) {
  return level > 0 ? static_cast<int>(std::min(level, static_cast<float>(highest))) : 0;
}

// The lowest level stands for the extreme value.
void RoundCentered(const Grid& grid, Values values, BlockCodes& codes) {
  const auto [lowest, highest] = grid.levels;
  codes.scale = Extreme(values) / static_cast<float>(lowest);
  const float inverse = Inverse(codes.scale);
  const float offset = 0.5F - static_cast<float>(lowest);
  for (size_t i = 0; i < values.size(); ++i) {
    codes.levels[i] =
        static_cast<int8_t>(Truncate(values[i] * inverse + offset, highest - lowest) + lowest);
  }
}

// The levels run from the least value to the greatest.
void RoundRanged(const Grid& grid, Values values, BlockCodes& codes) {
  const int highest = grid.levels.highest;
  codes.min = std::ranges::min(values);
  codes.scale = (std::ranges::max(values) - codes.min) / static_cast<float>(highest);
  const float inverse = Inverse(codes.scale);
  for (size_t i = 0; i < values.size(); ++i) {
    codes.levels[i] =
        static_cast<int8_t>(Truncate((values[i] - codes.min) * inverse + 0.5F, highest));
  }
}

void RoundBytes(const Grid& /*grid*/, Values values, BlockCodes& codes) {
  codes.scale = std::abs(Extreme(values)) / 127;
  const float inverse = Inverse(codes.scale);
  for (size_t i = 0; i < values.size(); ++i) {
    // Halving a doubled magnitude rounds ties away from zero, without a call to libm.
    const int magnitude = (Truncate(std::abs(values[i] * inverse) * 2, 254) + 1) / 2;
    codes.levels[i] = static_cast<int8_t>(values[i] < 0 ? -magnitude : magnitude);
  }
}

// Large values count for more: with no calibration to correct it, clipping them shrinks the output.
void RoundBySearch(const Grid& grid, Values values, BlockCodes& codes) {
  codes = StartBlock(grid, values);
  const float mean_square = std::inner_product(values.begin(), values.end(), values.begin(), 0.0F) /
                            static_cast<float>(values.size());
  constexpr std::array<float, kLargestGroup> kNothingCarried{};
  std::array<float, kLargestGroup> weights{};
  std::array<float, kLargestGroup> errors{};
  std::array<uint32_t, kLargestGroup> columns{};
  for (size_t first = 0; first < values.size(); first += grid.group) {
    for (size_t j = 0; j < grid.group; ++j) {
      weights[j] = mean_square + values[first + j] * values[first + j];
      columns[j] = static_cast<uint32_t>(first + j);
    }
    RoundGroup(grid,
               {&values[first], kNothingCarried.data(), weights.data(), nullptr, columns.data()},
               codes, errors.data());
  }
}

template <TensorType kType, auto kRound>
void EncodeBlocks(Values values, ByteOrder order, std::byte* blocks) {
  const Grid& grid = *GridOf(kType);
  const size_t bytes = InfoOf(kType).block_bytes;
  BlockCodes codes;
  for (; !values.empty(); values = values.subspan(grid.block()), blocks += bytes) {
    kRound(grid, values.first(grid.block()), codes);
    grid.pack(codes, order, blocks);
  }
}

void EncodeF32(Values values, ByteOrder order, std::byte* blocks) {
  for (size_t i = 0; i < values.size(); ++i) Store(blocks + 4 * i, values[i], order);
}

void EncodeF16(Values values, ByteOrder order, std::byte* blocks) {
  for (size_t i = 0; i < values.size(); ++i) Store(blocks + 2 * i, FloatToHalf(values[i]), order);
}

}  // namespace

Encoder EncoderOf(TensorType type) {
  using enum TensorType;
  switch (type) {
    case kF32:
      return EncodeF32;
    case kF16:
      return EncodeF16;
    case kQ8_0:
      return EncodeBlocks<kQ8_0, RoundBytes>;
    case kQ4_0:
      return EncodeBlocks<kQ4_0, RoundCentered>;
    case kQ5_0:
      return EncodeBlocks<kQ5_0, RoundCentered>;
    case kQ4_1:
      return EncodeBlocks<kQ4_1, RoundRanged>;
    case kQ5_1:
      return EncodeBlocks<kQ5_1, RoundRanged>;
    case kIq4Nl:
      return EncodeBlocks<kIq4Nl, RoundBySearch>;
    case kIq4Xs:
      return EncodeBlocks<kIq4Xs, RoundBySearch>;
    case kQ3K:
      return EncodeBlocks<kQ3K, RoundBySearch>;
    case kQ4K:
      return EncodeBlocks<kQ4K, RoundBySearch>;
    case kQ5K:
      return EncodeBlocks<kQ5K, RoundBySearch>;
    case kQ6K:
      return EncodeBlocks<kQ6K, RoundBySearch>;
    default:
      return nullptr;
  }
}

}  // namespace ullm
