// The type of each matrix in a converted model.
#ifndef ULLM_QUANTIZE_CHOOSE_TYPES_H_
#define ULLM_QUANTIZE_CHOOSE_TYPES_H_

#include <span>
#include <vector>

#include "ullm/formats/gguf/write.h"
#include "ullm/quantize/sensitivity.h"

namespace ullm {

// `type`, or the nearest type with blocks of 32 if its own do not divide `columns`.
TensorType FitToRows(TensorType type, size_t columns);

// For each matrix, the index of the option that gives the least total loss within `bytes`, which
// must be enough for the smallest of each: the multiple-choice knapsack problem.
std::vector<size_t> ChooseWithin(std::span<const MatrixOptions> matrices, uint64_t bytes);

// Plans a file of at most a given size.
class SizeFitter {
 public:
  // `embedding_type` fixes that of the embedding and the classifier. A size that no choice of types
  // reaches is an Error.
  SizeFitter(const Model& model, ByteOrder order, uint64_t file_bytes,
             std::optional<TensorType> embedding_type);

  gguf::Plan Smallest() const { return PlanWith(std::vector<size_t>(matrices_.size())); }

  // Measures each matrix, which takes longer than calibrating it.
  gguf::Plan Fit(const SessionOptions& options, std::span<const TokenSequence> text,
                 const WorkProgress& on_progress);

 private:
  gguf::Plan PlanWith(std::span<const size_t> choices) const;

  const Model& model_;
  ByteOrder order_;
  std::vector<MatrixOptions> matrices_;
  uint64_t matrix_bytes_;  // What the rest of the file leaves for them.
};

}  // namespace ullm

#endif  // ULLM_QUANTIZE_CHOOSE_TYPES_H_
