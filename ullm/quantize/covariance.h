#ifndef ULLM_QUANTIZE_COVARIANCE_H_
#define ULLM_QUANTIZE_COVARIANCE_H_

#include <algorithm>

#include "ullm/model/activations.h"
#include "ullm/quantize/workers.h"

namespace ullm {

// The sum of x x^T over the inputs x of a matrix: GPTQ's Hessian. The mean is not subtracted.
class Covariance {
 public:
  // `width` is a multiple of kRowGroup.
  Covariance(const Workers& workers, size_t width);

  // Adds the first `count` of `inputs`. One that is not finite is an Error, here or in Flush.
  void Add(const Activations& inputs, size_t count);

  // Call it after the last Add.
  void Flush();

  float operator()(size_t i, size_t j) const { return sums_[std::max(i, j)][std::min(i, j)]; }
  size_t width() const { return sums_.width(); }
  size_t samples() const { return samples_; }

 private:
  Workers workers_;
  Activations sums_;       // The lower triangle.
  Buffer<float> pending_;  // Inputs not yet in the sums, transposed.
  size_t waiting_ = 0;     // How many of those there are.
  size_t samples_ = 0;
};

}  // namespace ullm

#endif  // ULLM_QUANTIZE_COVARIANCE_H_
