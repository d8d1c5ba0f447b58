#ifndef ULLM_KERNELS_SCALAR_ATTEND_H_
#define ULLM_KERNELS_SCALAR_ATTEND_H_

#include "ullm/kernels/attention.h"
#include "ullm/kernels/scalar/elementwise.h"

namespace ullm {
namespace {

// out[lane] += the sum of weights[i] * rows[i * stride + lane]
template <class Stored>
void AddWeightedRows(const float* weights, const Stored* rows, size_t stride, size_t count,
                     float* out) {
  float sums[kKvLanes];
  for (size_t lane = 0; lane < kKvLanes; ++lane) sums[lane] = out[lane];
  for (size_t i = 0; i < count; ++i) {
#pragma GCC unroll 1  // Left whole, this is the loop that the compiler vectorises.
    for (size_t lane = 0; lane < kKvLanes; ++lane) {
      sums[lane] += weights[i] * static_cast<float>(rows[i * stride + lane]);
    }
  }
  for (size_t lane = 0; lane < kKvLanes; ++lane) out[lane] = sums[lane];
}

template <class Stored>
void AttendTo(const Attention& a) {
  constexpr size_t kValueRun = 64;
  const KvHead& cache = a.cache;
  const auto* keys = reinterpret_cast<const Stored*>(cache.keys);
  const auto* values = reinterpret_cast<const Stored*>(cache.values);
  const size_t width = cache.padded_size;
  const size_t longest = a.lengths[a.count - 1];
  const size_t stride = (longest + kKvLanes - 1) / kKvLanes * kKvLanes;

  __builtin_memset(a.scores, 0, a.count * stride * sizeof(float));
  for (size_t first = 0; first < longest; first += kKvLanes) {
    for (size_t q = 0; q < a.count; ++q) {
      AddWeightedRows(a.queries + q * width, keys + first * cache.head_size, kKvLanes,
                      cache.head_size, a.scores + q * stride + first);
    }
  }

  for (size_t q = 0; q < a.count; ++q) {
    float* scores = a.scores + q * stride;
    const auto apply = [&](const float* steps) {
      if (cache.type != KvType::kQ8) return;
      for (size_t i = 0; i < a.lengths[q]; ++i) scores[i] *= steps[i];
    };
    apply(cache.key_steps);
    Softmax(scores, a.lengths[q], a.scale, scores);
    apply(cache.value_steps);
  }

  __builtin_memset(a.outputs, 0, a.count * width * sizeof(float));
  for (size_t first = 0; first < longest; first += kValueRun) {
    for (size_t q = 0; q < a.count; ++q) {
      if (first >= a.lengths[q]) continue;
      for (size_t column = 0; column < width; column += kKvLanes) {
        AddWeightedRows(a.scores + q * stride + first, values + first * width + column, width,
                        Min(kValueRun, a.lengths[q] - first), a.outputs + q * width + column);
      }
    }
  }
}

inline void Attend(const Attention& attention) {
  if (attention.cache.type == KvType::kQ8) return AttendTo<int8_t>(attention);
  AttendTo<float>(attention);
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_SCALAR_ATTEND_H_
