#ifndef ULLM_KERNELS_SCALAR_ATTEND_H_
#define ULLM_KERNELS_SCALAR_ATTEND_H_

#include "ullm/kernels/kernels.h"
#include "ullm/kernels/scalar/product.h"

namespace ullm {
namespace {

// Up to 32 weights, in the form that suits rows of Stored.
// AddTo does out[lane] += the sum of weights[i] * row i's lane.
template <class Stored>
class Weights;

template <>
class Weights<float> {
 public:
  void Assign(const float* weights, size_t count) {
    weights_ = weights;
    count_ = count;
  }

  void AddTo(const float* rows, size_t stride, float* out) const {
    float sums[kKvLanes];
    for (size_t lane = 0; lane < kKvLanes; ++lane) sums[lane] = out[lane];
    for (size_t i = 0; i < count_; ++i) {
#pragma GCC unroll 1  // Left whole, this is the loop that the compiler vectorises.
      for (size_t lane = 0; lane < kKvLanes; ++lane) {
        sums[lane] += weights_[i] * rows[i * stride + lane];
      }
    }
    for (size_t lane = 0; lane < kKvLanes; ++lane) out[lane] = sums[lane];
  }

 private:
  const float* weights_;
  size_t count_;
};

template <>
class Weights<uint8_t> {
 public:
  void Assign(const float* weights, size_t count) {
    float padded[kInputBlockValues] = {};
    for (size_t i = 0; i < count; ++i) padded[i] = weights[i];
    QuantizeRow(padded, kInputBlockValues, reinterpret_cast<std::byte*>(&block_));
    count_ = count;
  }

  void AddTo(const uint8_t* rows, size_t stride, float* out) const {
    int dots[kKvLanes] = {};
    for (size_t i = 0; i < count_; i += 4) {
      const int16_t* levels = block_.levels + i;
#pragma GCC unroll 1  // Likewise.
      for (size_t lane = 0; lane < kKvLanes; ++lane) {
        const uint8_t* four = rows + i * stride + 4 * lane;
        dots[lane] +=
            levels[0] * four[0] + levels[1] * four[1] + levels[2] * four[2] + levels[3] * four[3];
      }
    }
    const float zero = kKvZero * (block_.totals[0] + block_.totals[1]);
    for (size_t lane = 0; lane < kKvLanes; ++lane) {
      out[lane] += Times(block_.step, dots[lane]) - zero;
    }
  }

 private:
  InputBlock block_;
  size_t count_;
};

template <class Stored>
void AttendTo(const Attention& a) {
  constexpr size_t kRun = kInputBlockValues;
  const KvHead& cache = a.cache;
  const auto* keys = reinterpret_cast<const Stored*>(cache.keys);
  const auto* values = reinterpret_cast<const Stored*>(cache.values);
  const size_t width = cache.padded_size;
  const size_t longest = a.lengths[a.count - 1];
  const size_t stride = (longest + kKvLanes - 1) / kKvLanes * kKvLanes;
  Weights<Stored> weights[kMostQueries];

  __builtin_memset(a.scores, 0, a.count * stride * sizeof(float));
  for (size_t i = 0; i < cache.head_size; i += kRun) {
    for (size_t q = 0; q < a.count; ++q) {
      weights[q].Assign(a.queries + q * width + i, Min(kRun, cache.head_size - i));
    }
    for (size_t first = 0; first < longest; first += kKvLanes) {
      for (size_t q = 0; q < a.count; ++q) {
        weights[q].AddTo(keys + first * width + i * kKvLanes, kKvLanes,
                         a.scores + q * stride + first);
      }
    }
  }

  for (size_t q = 0; q < a.count; ++q) {
    float* scores = a.scores + q * stride;
    const size_t start = WindowStart(a.lengths[q], a.window);
    __builtin_memset(scores, 0, start * sizeof(float));
    const auto apply = [&](const float* steps) {
      if (cache.type != KvType::kQ8) return;
      for (size_t i = start; i < a.lengths[q]; ++i) scores[i] *= steps[i];
    };
    apply(cache.key_steps);
    Softmax(scores + start, a.lengths[q] - start, a.scale, scores + start);
    apply(cache.value_steps);
  }

  __builtin_memset(a.outputs, 0, a.count * width * sizeof(float));
  for (size_t first = 0; first < longest; first += kRun) {
    for (size_t q = 0; q < a.count; ++q) {
      if (first >= a.lengths[q]) continue;
      weights[q].Assign(a.scores + q * stride + first, Min(kRun, a.lengths[q] - first));
      for (size_t column = 0; column < width; column += kKvLanes) {
        weights[q].AddTo(values + first * width + column * kKvDepth<Stored>, width,
                         a.outputs + q * width + column);
      }
    }
  }
}

inline void Attend(const Attention& attention) {
  if (attention.cache.type == KvType::kQ8) return AttendTo<uint8_t>(attention);
  AttendTo<float>(attention);
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_SCALAR_ATTEND_H_
