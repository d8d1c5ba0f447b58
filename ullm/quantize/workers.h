#ifndef ULLM_QUANTIZE_WORKERS_H_
#define ULLM_QUANTIZE_WORKERS_H_

#include <cstdint>
#include <functional>

#include "ullm/kernels/kernels.h"
#include "ullm/model/thread_pool.h"

namespace ullm {

// Called often, on the caller's thread. It may throw to stop the work.
using WorkProgress = std::function<void(uint64_t done, uint64_t total)>;

// Rows of floats, `stride` apart, each aligned for a vector.
struct FloatRows {
  float* data;
  size_t count;
  size_t stride;
};

// The threads and kernels that calibration's linear algebra runs on.
struct Workers {
  // Rows in a tile: a multiple of the tokens that each set of kernels multiplies at once.
  static constexpr size_t kTileRows = 48;

  const ThreadPool& pool;
  const Kernels& kernels;

  // out[i * out_stride + j] = left[i] . right[j], on the calling thread. The rows of `right` are
  // contiguous, so its stride, a multiple of kRowGroup, is the length of the dot products.
  void Multiply(Task task, FloatRows left, FloatRows right, float* out, size_t out_stride) const;
};

}  // namespace ullm

#endif  // ULLM_QUANTIZE_WORKERS_H_
