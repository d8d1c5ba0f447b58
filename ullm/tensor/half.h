// Half floats, in integer arithmetic, so that no CPU's rounding mode has a say.
#ifndef ULLM_TENSOR_HALF_H_
#define ULLM_TENSOR_HALF_H_

#include <bit>
#include <cstdint>

namespace ullm {

constexpr float HalfToFloat(uint16_t half) {
  const uint32_t sign = uint32_t{half & 0x8000U} << 16;
  const uint32_t magnitude = half & 0x7fffU;
  if (magnitude < 0x400) {
    const float subnormal = static_cast<float>(magnitude) * 0x1p-24F;
    return sign != 0 ? -subnormal : subnormal;
  }
  const uint32_t rebias = magnitude < 0x7c00 ? 127 - 15 : 255 - 31;
  return std::bit_cast<float>(sign | ((magnitude << 13) + (rebias << 23)));
}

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

#endif  // ULLM_TENSOR_HALF_H_
