// Reading and summing numbers, in forms that a compiler can vectorise. The helpers in base/ and in
// the standard library would do, but a kernel set may not emit them: see sets.h.
#ifndef ULLM_KERNELS_SCALAR_NUMBERS_H_
#define ULLM_KERNELS_SCALAR_NUMBERS_H_

#include <cstddef>
#include <cstdint>

#include "ullm/kernels/constants.h"

namespace ullm {
namespace {

// A compiler may not reorder a float sum, so we keep several, as a vector of whatever width the CPU
// has. Where it has none, the compiler takes the lanes one by one.
#if defined(__AVX__)
constexpr size_t kLanes = 8;
#elif defined(__SSE2__) || defined(__ARM_NEON)
constexpr size_t kLanes = 4;
#else
constexpr size_t kLanes = 1;
#endif
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

// term(0) to term(kLanes - 1).
template <class Term>
Lanes Gather(Term term) {
  float terms[kLanes];
  for (size_t lane = 0; lane < kLanes; ++lane) terms[lane] = term(lane);
  return __builtin_bit_cast(Lanes, terms);
}

// a * b + sum. Left to itself, a compiler may fuse it in one loop and not in another, and a token's
// result would then depend on its batch.
inline float MultiplyAdd(float a, float b, float sum) {
#if defined(__FP_FAST_FMAF) || defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(_ARCH_PPC)
  return __builtin_fmaf(a, b, sum);
#else
  return a * b + sum;
#endif
}

inline Lanes MultiplyAdd(Lanes a, Lanes b, Lanes sums) {
#if defined(__FMA__)
  return __builtin_ia32_vfmaddps256(a, b, sums);
#elif defined(__SSE2__)
  return a * b + sums;
#else
  return Gather([&](size_t lane) { return MultiplyAdd(a[lane], b[lane], sums[lane]); });
#endif
}

inline float Total(Lanes lanes) {
  float sum = 0;
  for (size_t lane = 0; lane < kLanes; ++lane) sum += lanes[lane];
  return sum;
}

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

// Where there is an instruction for one half. Compilers do not vectorise it.
#if defined(__F16C__) && defined(__FLT16_MAX__)
inline float WidenOneHalf(uint16_t half) { return __builtin_bit_cast(_Float16, half); }
#else
inline float WidenOneHalf(uint16_t half) { return WidenHalf(half); }
#endif

// The sum of term(0) to term(count - 1).
template <class Term>
float Sum(size_t count, Term term) {
  Lanes lanes = {};
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    lanes += Gather([&](size_t lane) { return term(i + lane); });
  }
  float sum = Total(lanes);
  for (; i < count; ++i) sum += term(i);
  return sum;
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_SCALAR_NUMBERS_H_
