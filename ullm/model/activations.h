#ifndef ULLM_MODEL_ACTIVATIONS_H_
#define ULLM_MODEL_ACTIVATIONS_H_

#include "ullm/base/pages.h"
#include "ullm/kernels/kernels.h"

namespace ullm {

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

}  // namespace ullm

#endif  // ULLM_MODEL_ACTIVATIONS_H_
