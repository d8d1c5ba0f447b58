#include "ullm/model/model.h"

#include <utility>

#include "ullm/formats/checkpoint.h"
#include "ullm/kernels/kernels.h"

namespace ullm {
namespace {

uint64_t CountVectorFloats(const Checkpoint& checkpoint) {
  uint64_t floats = 0;
  for (const TensorId id : TensorsOf(checkpoint)) {
    const Matrix& weights = WeightsOf(checkpoint, id);
    if (IsVector(id.role)) floats += RoundUp(weights.rows * weights.columns, kRowGroup);
  }
  return floats;
}

}  // namespace

Model::Model(Checkpoint checkpoint)
    : checkpoint_(std::move(checkpoint)), storage_(CountVectorFloats(checkpoint_)) {
  float* next = storage_.data();
  const auto decode = [&](const Matrix& vector, float offset = 0, float divisor = 1) -> float* {
    if (vector.data == nullptr) return nullptr;
    const std::span values(next, vector.rows * vector.columns);
    for (size_t row = 0; row < vector.rows; ++row) {
      DecodeRow(vector, row, values.subspan(row * vector.columns, vector.columns));
    }
    if (offset != 0 || divisor != 1) {
      for (float& value : values) value = (value + offset) / divisor;
    }
    next += RoundUp(values.size(), kRowGroup);
    return values.data();
  };
  const float offset = checkpoint_.gain_offset;
  for (const LayerWeights& layer : checkpoint_.layers) {
    layers_.push_back({.attention_norm = decode(layer.attention_norm, offset),
                       .conv_kernel = decode(layer.conv_kernel),
                       .query_bias = decode(layer.query_bias),
                       .key_bias = decode(layer.key_bias),
                       .value_bias = decode(layer.value_bias),
                       .query_norm = decode(layer.query_norm, offset),
                       .key_norm = decode(layer.key_norm, offset),
                       .post_attention_norm = decode(layer.post_attention_norm, offset),
                       .ffn_norm = decode(layer.ffn_norm, offset),
                       .post_ffn_norm = decode(layer.post_ffn_norm, offset)});
  }
  final_norm_ = decode(checkpoint_.final_norm, offset, checkpoint_.scales.logit_divisor);
}

}  // namespace ullm
