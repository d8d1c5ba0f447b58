#include "ullm/model/model.h"

#include <utility>

#include "ullm/kernels/product.h"

namespace ullm {

Model::Model(Checkpoint checkpoint)
    : checkpoint_(std::move(checkpoint)),
      gains_(CheckedMultiply(2 * shape().layers + 1, RoundUp(shape().dim, kRowGroup))) {
  size_t index = 0;
  const auto decode = [&](const Matrix& norm) {
    DecodeRow(norm, 0, {Gains(index++), shape().dim});
  };
  for (const LayerWeights& layer : checkpoint_.layers) {
    decode(layer.attention_norm);
    decode(layer.ffn_norm);
  }
  decode(checkpoint_.final_norm);
}

float* Model::Gains(size_t index) const {
  return gains_.data() + index * RoundUp(shape().dim, kRowGroup);
}

}  // namespace ullm
