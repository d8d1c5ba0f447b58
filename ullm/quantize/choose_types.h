// The type of each matrix in a converted model.
#ifndef ULLM_QUANTIZE_CHOOSE_TYPES_H_
#define ULLM_QUANTIZE_CHOOSE_TYPES_H_

#include <span>
#include <vector>

#include "ullm/formats/checkpoint.h"
#include "ullm/formats/gguf/write.h"
#include "ullm/quantize/calibration_text.h"

namespace ullm {

struct TypeOption {
  TensorType type;
  uint64_t bytes;   // In the file.
  double loss = 0;  // The KL divergence that it adds.
};

struct MatrixOptions {
  TensorId id;
  std::vector<TypeOption> options;
};

// Fills in the losses. `matrices` must be in Calibrator::Order().
//
// Each matrix in turn is quantised to four bits, with the rest of the model intact, and the KL
// divergence is measured on a few passages. The divergence is proportional to the squared error of
// the matrix's output, so each type's error on a sample of the rows then gives that type's.
void MeasureLosses(const Model& model, const RunOptions& options,
                   std::span<const TokenSequence> text, std::span<MatrixOptions> matrices,
                   const WorkProgress& on_progress);

// `type`, or the nearest type with blocks of 32 if its own do not divide `columns`.
TensorType FitToRows(TensorType type, size_t columns);

// For each matrix, the index of the option that gives the least total loss within `bytes`, which
// must be enough for the smallest of each: the multiple-choice knapsack problem.
std::vector<size_t> ChooseWithin(std::span<const MatrixOptions> matrices, uint64_t bytes);

// Plans a file of at most a given size.
class SizeFitter {
 public:
  // `embedding_type` fixes that of the embedding and the classifier.
  SizeFitter(const Model& model, ByteOrder order, std::optional<TensorType> embedding_type);

  gguf::Plan Smallest() const { return PlanWith(std::vector<size_t>(matrices_.size())); }

  // The file will change by `extra` bytes once it is planned. A size that no choice of types
  // reaches is an Error.
  void SetLimit(uint64_t file_bytes, int64_t extra);

  // Measures each matrix, which takes longer than calibrating it.
  gguf::Plan Fit(const RunOptions& options, std::span<const TokenSequence> text,
                 const WorkProgress& on_progress);

 private:
  gguf::Plan PlanWith(std::span<const size_t> choices) const;

  const Model& model_;
  ByteOrder order_;
  std::vector<MatrixOptions> matrices_;
  uint64_t matrix_bytes_ = 0;  // What the rest of the file leaves for them.
};

}  // namespace ullm

#endif  // ULLM_QUANTIZE_CHOOSE_TYPES_H_
