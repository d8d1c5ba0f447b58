// Matrix products across threads, and the rows of floats that they read and write.
#ifndef ULLM_MODEL_MATMUL_H_
#define ULLM_MODEL_MATMUL_H_

#include <algorithm>
#include <array>
#include <vector>

#include "platform/platform.h"
#include "ullm/base/pages.h"
#include "ullm/kernels/kernels.h"

namespace ullm {

struct Range {
  size_t begin;
  size_t end;

  size_t size() const { return end - begin; }
};

// One of the `count` parts of a parallel region.
struct Share {
  size_t index;
  size_t count;

  // This share's part of `whole`, cut at multiples of `unit`.
  Range Slice(Range whole, size_t unit = 1) const;
};

// Threads, the kernels that they run, and scratch memory for each share.
class ThreadPool {
 public:
  // `threads` is as in RunOptions.
  ThreadPool(const Kernels& kernels, int threads, uint64_t scratch_bytes);

  const Kernels& kernels() const { return *kernels_; }
  int threads() const { return static_cast<int>(scratch_.size()); }
  std::byte* scratch(Share share) const { return scratch_[share.index].data(); }

  size_t cache_line() const { return cache_line_; }

  // On the calling thread, with the share's scratch.
  void Multiply(Product product, Share share) const {
    product.scratch = scratch(share);
    product.cache_line = cache_line_;
    ullm::Multiply(*kernels_, product);
  }

  // Calls work(share) for each share. The fewer the `multiplies`, the fewer shares there are.
  template <class Work>
  void ParallelFor(uint64_t multiplies, const Work& work) const {
    const auto count = static_cast<size_t>(
        std::clamp<uint64_t>(multiplies / kMultipliesForAThread, 1, scratch_.size()));
    platform::parallel_for(static_cast<int>(count), [&](int part) {
      work(Share{static_cast<size_t>(part), count});
    });
  }

 private:
  // Waking a thread and waiting for it costs a few microseconds, about this much work.
  static constexpr uint64_t kMultipliesForAThread = 32 << 10;

  const Kernels* kernels_;
  std::vector<Buffer<std::byte>> scratch_;
  size_t cache_line_ = platform::Features().cache_line;
};

// A row of floats for each token of a batch, aligned and padded with zeros as the kernels like.
class Activations {
 public:
  Activations(size_t tokens, size_t width)
      : width_(width), stride_(StrideFor(width)), values_(CheckedMultiply(tokens, stride_)) {}

  float* operator[](size_t token) const { return values_.data() + token * stride_; }
  size_t width() const { return width_; }
  size_t stride() const { return stride_; }

 private:
  // An odd number of cache lines, so that the tokens do not all fall in one set of a 2-way cache.
  static size_t StrideFor(size_t width) { return (DivideUp(width, kRowGroup) | 1) * kRowGroup; }

  size_t width_;
  size_t stride_;
  Buffer<float> values_;
};

// output = matrix . input, for each token.
struct Projection {
  const Matrix* matrix;
  const Activations* output;
};

using Projections = std::initializer_list<Projection>;

// Matrix products across a pool's threads. Every output is computed by one thread in one fixed
// order, so results do not depend on how many there are.
class MatMul {
 public:
  static constexpr size_t kMostProjections = 3;

  // The pool's scratch must hold ProductScratchBytes(widest).
  MatMul(const ThreadPool& pool, size_t batch, size_t widest);

  // Applies every projection to `tokens` of one input, in one parallel region. Each thread takes
  // the same share of the first two matrices, and then calls finish(rows) with its rows of the
  // first. Token tokens.begin lands in row `first_output` of the outputs.
  template <class Finish = void (*)(Range)>
  void Project(
      const Activations& input, Range tokens, Projections projections, size_t first_output,
      const Finish& finish = [](Range) {}) {
    const uint64_t multiplies = Prepare(input, tokens, projections, first_output);
    pool_->ParallelFor(multiplies, [&](Share share) {
      MultiplyRows(share, projections.size());
      finish(share.Slice({0, projections.begin()->matrix->rows}, kRowGroup));
    });
  }

 private:
  // Fills products_, quantising the input once for each layout that they need. Returns their cost.
  uint64_t Prepare(const Activations& input, Range tokens, Projections projections,
                   size_t first_output);
  void MultiplyRows(Share share, size_t products) const;

  const ThreadPool* pool_;
  std::array<Buffer<std::byte>, kMostProjections> quantized_;
  std::array<Product, kMostProjections> products_{};
};

}  // namespace ullm

#endif  // ULLM_MODEL_MATMUL_H_
