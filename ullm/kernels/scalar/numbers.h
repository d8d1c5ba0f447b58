// Summing and mapping numbers, in forms that a compiler can vectorise. The helpers in
// base/ and in the standard library would do, but a kernel set may not emit them: see sets.h.
#ifndef ULLM_KERNELS_SCALAR_NUMBERS_H_
#define ULLM_KERNELS_SCALAR_NUMBERS_H_

#include <cstddef>
#include <cstdint>

#include "ullm/kernels/kernels.h"
#include "ullm/kernels/sets.h"
#include "ullm/tensor/unpack.h"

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

inline float Exp(float x) {
  x = x < -kExpLimit ? -kExpLimit : x;
  x = x > kExpLimit ? kExpLimit : x;
  const float rounded = x * kLog2E + kRounder;
  const float n = rounded - kRounder;
  const float r = x - n * kLn2High - n * kLn2Low;
  float series = 0;
  for (const float coefficient : kExpSeries) series = series * r + coefficient;
  return series * FloatOf((BitsOf(rounded) + 127) << 23);
}

// Integers that sort as the floats do, since compilers vectorise only an integer maximum.
inline int32_t Rank(float value) {
  const auto magnitude = static_cast<int32_t>(BitsOf(value) & 0x7fffffff);
  return BitsOf(value) >> 31 != 0 ? -magnitude : magnitude;
}

inline size_t Argmax(const float* values, size_t count) {
  int32_t best = INT32_MIN;
  for (size_t i = 0; i < count; ++i) best = Rank(values[i]) > best ? Rank(values[i]) : best;
  size_t index = count;
  for (size_t first = 0; index == count; first += 64) {
    const size_t end = Min(count, first + 64);
    int hits = 0;
    for (size_t i = first; i < end; ++i) hits += Rank(values[i]) == best ? 1 : 0;
    if (hits == 0) continue;
    for (index = first; Rank(values[index]) != best;) ++index;
  }
  return index;
}

inline float Peak(const float* values, size_t count) {
  uint32_t peak = 0;
  for (size_t i = 0; i < count; ++i) {
    const uint32_t magnitude = BitsOf(values[i]) & 0x7fffffff;
    peak = magnitude > peak ? magnitude : peak;
  }
  return FloatOf(peak);
}

inline size_t Select(const float* values, size_t count, float floor, uint32_t* indexes) {
  size_t found = 0;
  for (size_t i = 0; i < count; ++i) {
    if (values[i] >= floor) indexes[found++] = static_cast<uint32_t>(i);
  }
  return found;
}

inline void RmsNorm(const float* values, const float* gains, size_t count, float epsilon,
                    float* out) {
  const float squares = Sum(count, [&](size_t i) { return values[i] * values[i]; });
  const float factor = 1 / __builtin_sqrtf(squares / static_cast<float>(count) + epsilon);
  for (size_t i = 0; i < count; ++i) out[i] = gains[i] * (factor * values[i]);
}

inline void Swiglu(const float* gates, const float* values, size_t count, float* out) {
  for (size_t i = 0; i < count; ++i) out[i] = gates[i] / (1 + Exp(-gates[i])) * values[i];
}

inline void Geglu(const float* gates, const float* values, size_t count, float* out) {
  for (size_t i = 0; i < count; ++i) {
    const float x = gates[i];
    out[i] = x / (1 + Exp(-x * (kGeluLinear + kGeluCubic * x * x))) * values[i];
  }
}

inline void AddScaled(const float* left, const float* right, float scale, size_t count,
                      float* out) {
  for (size_t i = 0; i < count; ++i) out[i] = left[i] + scale * right[i];
}

inline void Softmax(const float* values, size_t count, float scale, float* out) {
  const float max = values[Argmax(values, count)];
  for (size_t i = 0; i < count; ++i) out[i] = Exp((values[i] - max) * scale);
  const float factor = 1 / Sum(count, [&](size_t i) { return out[i]; });
  for (size_t i = 0; i < count; ++i) out[i] *= factor;
}

inline void RoundToBytes(const float* values, size_t count, float step, uint8_t* out) {
  const float inverse = step >= kSmallestStep ? 1 / step : 0;
  for (size_t i = 0; i < count; ++i) {
    out[i] = static_cast<uint8_t>(BitsOf(values[i] * inverse + (kRounder + kKvZero)));
  }
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_SCALAR_NUMBERS_H_
