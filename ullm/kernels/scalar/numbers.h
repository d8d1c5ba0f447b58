// Reading and summing numbers, in forms that a compiler can vectorise. The helpers in base/ and in
// the standard library would do, but a kernel set may not emit them: see sets.h.
#ifndef ULLM_KERNELS_SCALAR_NUMBERS_H_
#define ULLM_KERNELS_SCALAR_NUMBERS_H_

#include <cstddef>
#include <cstdint>

#include "ullm/kernels/constants.h"

namespace ullm {
namespace {

// A compiler may not reorder a float sum, so we keep several. A G3 has registers for only a few.
#if defined(__powerpc__) || defined(__POWERPC__)
constexpr size_t kLanes = 4;
#else
constexpr size_t kLanes = 16;
#endif

constexpr size_t Min(size_t a, size_t b) { return a < b ? a : b; }

constexpr uint32_t BitsOf(float value) { return __builtin_bit_cast(uint32_t, value); }
constexpr float FloatOf(uint32_t bits) { return __builtin_bit_cast(float, bits); }

inline uint16_t Load16(const std::byte* at, bool swapped) {
  uint16_t value = 0;
  __builtin_memcpy(&value, at, sizeof value);
  return swapped ? __builtin_bswap16(value) : value;
}

inline uint32_t Load32(const std::byte* at, bool swapped) {
  uint32_t value = 0;
  __builtin_memcpy(&value, at, sizeof value);
  return swapped ? __builtin_bswap32(value) : value;
}

// The half's exponent goes to the top of a float's range, so that infinity and NaN carry over.
// A subnormal then gains a leading one that it should not have, which the second form takes away.
inline float WidenHalf(uint32_t half) {
  const float normal = FloatOf(half << 13 | 0x70000000) * 0x1p-112F;
  const float subnormal = 2 * normal - 0x1p-14F;
  return FloatOf(BitsOf(subnormal < normal ? subnormal : normal) | (half & 0x8000) << 16);
}

inline int8_t RoundToByte(float value) { return static_cast<int8_t>(BitsOf(value + kRounder)); }

// The sum of term(0) to term(count - 1).
template <class Term>
float Sum(size_t count, Term term) {
  float lanes[kLanes] = {};
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) lanes[lane] += term(i + lane);
  }
  for (size_t lane = 0; lane < kLanes / 2; ++lane) lanes[lane] += lanes[lane + kLanes / 2];
  float sum = 0;
  for (size_t lane = 0; lane < kLanes / 2; ++lane) sum += lanes[lane];
  for (; i < count; ++i) sum += term(i);
  return sum;
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_SCALAR_NUMBERS_H_
