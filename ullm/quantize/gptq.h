// Rounding with error feedback: GPTQ (Frantar and others, 2022), with a search for each scale.
#ifndef ULLM_QUANTIZE_GPTQ_H_
#define ULLM_QUANTIZE_GPTQ_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "ullm/kernels/kernels.h"
#include "ullm/model/matmul.h"
#include "ullm/tensor/type.h"

namespace ullm {

// Called often, on the caller's thread. It may throw to stop the work.
using WorkProgress = std::function<void(uint64_t done, uint64_t total)>;

// Rows of floats, `stride` apart, each aligned for a vector.
struct FloatRows {
  float* data;
  size_t count;
  size_t stride;
};

// Rows in a tile: a multiple of the tokens that each set of kernels multiplies at once.
inline constexpr size_t kTileRows = 48;

// out[i * out_stride + j] = left[i] . right[j], on the calling thread. The rows of `right` are
// contiguous, so its stride, a multiple of kRowGroup, is the length of the dot products.
void MultiplyRows(const ThreadPool& pool, Share share, FloatRows left, FloatRows right, float* out,
                  size_t out_stride);

// The sum of x x^T over the inputs x of a matrix: GPTQ's Hessian. The mean is not subtracted.
class Covariance {
 public:
  // `width` is a multiple of kRowGroup.
  Covariance(const ThreadPool& pool, size_t width);

  // An input that is not finite is an Error, here or in Flush.
  void Add(FloatRows inputs);

  // Call it after the last Add.
  void Flush();

  float operator()(size_t i, size_t j) const { return sums_[std::max(i, j)][std::min(i, j)]; }
  size_t width() const { return sums_.width(); }
  size_t samples() const { return samples_; }

 private:
  const ThreadPool& pool_;
  Activations sums_;       // The lower triangle.
  Buffer<float> pending_;  // Inputs not yet in the sums, transposed.
  size_t waiting_ = 0;     // How many of those there are.
  size_t samples_ = 0;
};

// How a rounding error in one column of a matrix is best made up for in the columns after it.
//
// The damped covariance, with its columns in rounding order, as U D U^T: U is upper triangular with
// ones on its diagonal. For a row of errors e, the mean squared error of the output is then
//   sum over j of D[j] * (e[j] + sum over i < j of U[i][j] * e[i])^2
// so each value should be rounded as if that inner sum had been added to it.
class Feedback {
 public:
  static constexpr size_t kPanel = 32;

  // Any covariance will do: one that is singular or empty is damped until it is not.
  Feedback(const ThreadPool& pool, const Covariance& covariance);

  // The columns in rounding order. Each run of 16, and each panel, is a run in the matrix too.
  const std::vector<uint32_t>& order() const { return order_; }
  const std::vector<float>& weights() const { return weights_; }  // D

  // Row j has U[i][first + j] for each i before `first`, which is a multiple of kPanel.
  FloatRows BeforePanel(size_t first) const;

  // U[i][j] for each i before j in j's panel. Successive j are kPanel apart.
  const float* WithinPanel(size_t j) const { return &within_[j * kPanel]; }

 private:
  std::vector<uint32_t> order_;
  std::vector<float> weights_;
  std::vector<float> within_;
  Buffer<float> before_;
};

struct QuantizedMatrix {
  Buffer<std::byte> storage;
  Matrix matrix;
  double loss = 0;  // For each row, the mean squared error of its output, in the Feedback's units.
};

// Quantises every `step`th row of `source`, whose values must be finite. `type` must have a Grid,
// and blocks that divide the rows. The result does not depend on the number of threads.
QuantizedMatrix QuantizeWithFeedback(const ThreadPool& pool, const Matrix& source,
                                     const Feedback& feedback, TensorType type, size_t step = 1,
                                     const WorkProgress& on_rows = {});

}  // namespace ullm

#endif  // ULLM_QUANTIZE_GPTQ_H_
