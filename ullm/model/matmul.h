#ifndef ULLM_MODEL_MATMUL_H_
#define ULLM_MODEL_MATMUL_H_

#include <array>
#include <span>

#include "ullm/kernels/kernels.h"
#include "ullm/model/activations.h"
#include "ullm/model/thread_pool.h"

namespace ullm {

// output = matrix . input, for each token.
struct Projection {
  const Matrix* matrix;
  const Activations* output;
};

// Matrix products across a pool's threads. Every output is computed by one thread in one fixed
// order, so results do not depend on how many there are.
class MatMul {
 public:
  static constexpr size_t kMostProjections = 3;

  // The pool's scratch must hold ProductScratchBytes(widest).
  MatMul(const Kernels& kernels, const ThreadPool& pool, size_t batch, size_t widest);

  // Applies every projection to `tokens` of one input, in one parallel region. Each thread takes
  // the same share of each matrix, and then calls finish(rows) with its rows of the first.
  // Token tokens.begin lands in row `first_output` of the outputs.
  template <class Finish>
  void Project(const Activations& input, Range tokens, std::span<const Projection> projections,
               size_t first_output, const Finish& finish) {
    const uint64_t multiplies = Prepare(input, tokens, projections, first_output);
    pool_->ParallelFor(multiplies, [&](Task task) {
      MultiplyRows(task, projections.size());
      finish(task.Slice({0, projections[0].matrix->rows}, kRowGroup));
    });
  }

 private:
  // Fills products_, quantising the input once for each layout that they need. Returns their cost.
  uint64_t Prepare(const Activations& input, Range tokens, std::span<const Projection> projections,
                   size_t first_output);
  void MultiplyRows(Task task, size_t products) const;

  const Kernels* kernels_;
  const ThreadPool* pool_;
  size_t cache_line_;
  std::array<Buffer<std::byte>, kMostProjections> quantized_;
  std::array<Product, kMostProjections> products_{};
};

}  // namespace ullm

#endif  // ULLM_MODEL_MATMUL_H_
