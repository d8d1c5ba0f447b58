// The encoders. Q8_0, Q4_0, Q4_1, Q5_0 and Q5_1 round as ggml's do, and the other types search for
// their scales, as calibration does for every type. All give the same bytes on every CPU.
#ifndef ULLM_TENSOR_ENCODE_H_
#define ULLM_TENSOR_ENCODE_H_

#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "ullm/base/bytes.h"
#include "ullm/tensor/type.h"

namespace ullm {

// Writes a run of whole blocks. The quantised types need finite values.
using Encoder = void (*)(std::span<const float> values, ByteOrder order, std::byte* blocks);

// Null if ullm only reads this type.
Encoder EncoderOf(TensorType type);

// One block, unpacked. Value i, in group g, is
//   scale * subscales[g] * levels[i] + min * submins[g]
// A block of one group stores no subscale or submin: both are 1.
struct BlockCodes {
  float scale = 0;
  float min = 0;
  std::array<int8_t, 16> subscales{};
  std::array<int8_t, 16> submins{};
  std::array<int8_t, 256> levels{};
};

struct Grid {
  struct Bounds {
    int lowest;
    int highest;
  };

  size_t group;  // Values that share a subscale: 16 or 32.
  Bounds levels;
  void (*pack)(const BlockCodes& codes, ByteOrder order, std::byte* block);
  Bounds subscales = {1, 1};  // Of the submins too.
  bool nonlinear = false;     // The levels are those of layout::Iq4Nl, not every integer.

  bool has_min() const { return levels.lowest == 0; }
  bool has_subscales() const { return subscales.highest > 1; }
  size_t block() const { return has_subscales() ? 256 : 32; }
};

// Null for a type that is not quantised, or that ullm only reads.
const Grid* GridOf(TensorType type);

inline constexpr size_t kLargestGroup = 32;
inline constexpr float kLargestHalf = 65504;

// The values of one group, in the order in which they are to be rounded. With
//   error[j]  = values[j] - rounded[j]
//   target[j] = values[j] + carried[j] + sum over i < j of feedback[j][i] * error[i]
// the loss is the sum of weights[j] * (target[j] - rounded[j])^2.
struct Group {
  const float* values;
  const float* carried;
  const float* weights;
  const float* feedback;    // Rows are kLargestGroup apart. Null: none.
  const uint32_t* columns;  // Of each value. Only its remainder by the block's length counts.
};

// The first value of greatest magnitude, with its sign.
float Extreme(std::span<const float> values);

// 1 / scale, or 0 for a scale so small that it is zero as a half float.
float Inverse(float scale);

// Starts a block of `values`: chooses the scale and minimum that its groups share, if it has
// several.
BlockCodes StartBlock(const Grid& grid, std::span<const float> values);

// Rounds the group at several scales, and keeps the result of least loss in `codes`. Writes each
// value's error, and returns the loss.
float RoundGroup(const Grid& grid, const Group& group, BlockCodes& codes, float* errors);

// Halves are made in integer arithmetic, so that no CPU's rounding mode has a say.
// Drops the low `bits` bits, to the nearest value, and to the even one on a tie.
constexpr uint32_t RoundOff(uint32_t value, uint32_t bits) {
  return (value + (1U << (bits - 1)) - 1 + (value >> bits & 1)) >> bits;
}

constexpr uint16_t FloatToHalf(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffff;
  const uint32_t exponent = magnitude >> 23;
  uint32_t half = 0;
  if (magnitude > 0x7f800000) {
    half = 0x7e00;
  } else if (exponent > 127 + 15) {
    half = 0x7c00;
  } else if (exponent >= 127 - 14) {
    half = RoundOff(magnitude - ((127 - 15) << 23), 13);
  } else if (exponent >= 127 - 25) {
    half = RoundOff((magnitude & 0x7fffff) | 0x800000, 126 - exponent);
  }
  return static_cast<uint16_t>((bits >> 16 & 0x8000) | half);
}

}  // namespace ullm

#endif  // ULLM_TENSOR_ENCODE_H_
