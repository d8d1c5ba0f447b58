#ifndef ULLM_KERNELS_SCALAR_ELEMENTWISE_H_
#define ULLM_KERNELS_SCALAR_ELEMENTWISE_H_

#include "ullm/kernels/kernels.h"
#include "ullm/kernels/scalar/numbers.h"

namespace ullm {
namespace {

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

inline void Add(const float* left, const float* right, size_t count, float* out) {
  for (size_t i = 0; i < count; ++i) out[i] = left[i] + right[i];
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

#endif  // ULLM_KERNELS_SCALAR_ELEMENTWISE_H_
