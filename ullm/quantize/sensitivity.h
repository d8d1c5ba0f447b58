// What quantising each matrix does to the model's output.
#ifndef ULLM_QUANTIZE_SENSITIVITY_H_
#define ULLM_QUANTIZE_SENSITIVITY_H_

#include <span>
#include <vector>

#include "ullm/formats/checkpoint.h"
#include "ullm/quantize/calibration_text.h"

namespace ullm {

struct TypeOption {
  TensorType type;
  uint64_t bytes;   // In the file.
  double loss = 0;  // The KL divergence that it adds.
};

struct MatrixOptions {
  TensorId slot;
  std::vector<TypeOption> options;
};

// Fills in the losses. `matrices` must be in Calibrator::Order().
//
// Each matrix in turn is quantised to four bits, with the rest of the model intact, and the KL
// divergence is measured on a few passages. The divergence is proportional to the squared error of
// the matrix's output, so each type's error on a sample of the rows then gives that type's.
void MeasureLosses(const Model& model, const SessionOptions& options,
                   std::span<const TokenSequence> text, std::span<MatrixOptions> matrices,
                   const WorkProgress& on_progress);

}  // namespace ullm

#endif  // ULLM_QUANTIZE_SENSITIVITY_H_
