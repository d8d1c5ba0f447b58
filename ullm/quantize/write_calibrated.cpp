#include "ullm/quantize/write_calibrated.h"

#include <algorithm>

#include "ullm/formats/gguf/write.h"
#include "ullm/quantize/calibrator.h"
#include "ullm/tensor/encode_grid.h"

namespace ullm {

void WriteCalibrated(const Model& model, const SessionOptions& options,
                     std::span<const TokenSequence> text, gguf::Plan plan, const Sink& sink,
                     const WorkProgress& on_progress) {
  const auto in_layer = [](const gguf::PlannedTensor& tensor) {
    return tensor.id && IsInLayer(tensor.id->role);
  };
  std::ranges::stable_sort(plan.tensors, {}, [&](const gguf::PlannedTensor& tensor) {
    return in_layer(tensor) ? std::pair(tensor.id->layer, tensor.id->role)
                            : std::pair(model.shape().layers, Role::kEmbedding);
  });

  Calibrator calibrator(model, options, text, on_progress);
  QuantizedMatrix current;
  gguf::Write(plan, sink, [&](const gguf::PlannedTensor& tensor) {
    current = {};
    if (!tensor.id || tensor.type == tensor.source.type || GridOf(tensor.type) == nullptr) {
      return tensor.source;
    }
    current = calibrator.Quantize(*tensor.id, tensor.type);
    return current.matrix;
  });
}

}  // namespace ullm
