#ifndef ULLM_MODEL_MODEL_H_
#define ULLM_MODEL_MODEL_H_

#include <vector>

#include "ullm/base/pages.h"
#include "ullm/formats/checkpoint.h"

namespace ullm {

// A layer's norm gains, biases and convolution kernel as aligned floats. Those that the model lacks
// are null.
struct LayerVectors {
  const float* attention_norm;
  const float* conv_kernel;
  const float* query_bias;
  const float* key_bias;
  const float* value_bias;
  const float* query_norm;
  const float* key_norm;
  const float* post_attention_norm;
  const float* ffn_norm;
  const float* post_ffn_norm;
};

// A checkpoint made ready to run. Immutable, so any number of threads may share one.
class Model {
 public:
  explicit Model(Checkpoint checkpoint);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const Checkpoint& checkpoint() const { return checkpoint_; }
  const Shape& shape() const { return checkpoint_.shape; }
  const Vocabulary& vocabulary() const { return checkpoint_.vocabulary; }

  // Vectors are the only weights that are decoded ahead, as they are small.
  const LayerVectors& vectors(size_t layer) const { return layers_[layer]; }
  const float* final_norm() const { return final_norm_; }  // Divided by the logit divisor.

 private:
  Checkpoint checkpoint_;
  Buffer<float> storage_;
  std::vector<LayerVectors> layers_;
  const float* final_norm_;
};

}  // namespace ullm

#endif  // ULLM_MODEL_MODEL_H_
