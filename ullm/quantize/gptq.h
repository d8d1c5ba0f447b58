// Rounding with error feedback: GPTQ (Frantar and others, 2022), with a search for each scale.
#ifndef ULLM_QUANTIZE_GPTQ_H_
#define ULLM_QUANTIZE_GPTQ_H_

#include "ullm/quantize/feedback.h"
#include "ullm/tensor/matrix.h"

namespace ullm {

struct QuantizedMatrix {
  Buffer<std::byte> storage;
  Matrix matrix;
  double loss = 0;  // For each row, the mean squared error of its output, in the Feedback's units.
};

// Quantises every `step`th row of `source`, whose values must be finite. `type` must have a Grid,
// and blocks that divide the rows. The result does not depend on the number of threads.
QuantizedMatrix QuantizeWithFeedback(const Workers& workers, const Matrix& source,
                                     const Feedback& feedback, TensorType type, size_t step = 1,
                                     const WorkProgress& on_rows = {});

}  // namespace ullm

#endif  // ULLM_QUANTIZE_GPTQ_H_
