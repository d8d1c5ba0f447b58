// A model that is ready to run, how to run it, and the sizes that follow.
#ifndef ULLM_MODEL_MODEL_H_
#define ULLM_MODEL_MODEL_H_

#include <optional>
#include <string_view>
#include <vector>

#include "ullm/base/pages.h"
#include "ullm/formats/checkpoint.h"
#include "ullm/kernels/kernels.h"

namespace ullm {

// A layer's norm gains, biases and convolution kernel as aligned floats. The rest are null.
using LayerVectors = ByRole<const float*>;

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

// Up to kSmallestBatch tokens always take one pass over the weights, the classifier included.
inline constexpr size_t kSmallestBatch = 16;
inline constexpr size_t kLargestBatch = 64;
inline constexpr int kMostThreads = 1024;

constexpr std::string_view NameOf(KvType type) { return type == KvType::kF32 ? "f32" : "q8"; }

// From a name that NameOf gives. "auto" is nothing, and any other name an Error.
std::optional<KvType> ChooseKvType(std::string_view name);

struct RunOptions {
  size_t context = 0;                // 0: the model's own, up to a size that suits old machines.
  int threads = 0;                   // 0: one for each CPU.
  const Kernels* kernels = nullptr;  // Null: the best that this CPU has.
  std::optional<KvType> kv;          // Unset: q8 if the model is quantised and has no key biases.
};

struct RunPlan {
  const Kernels* kernels;
  size_t context;
  KvType kv;
  size_t batch;        // Tokens that go through the layers together.
  size_t logit_batch;  // And through the classifier.
  size_t widest;       // The most columns that any matrix has.
  uint64_t kv_bytes;   // When the context is full.
  uint64_t scratch_bytes;
};

RunPlan PlanRun(const Checkpoint& checkpoint, const RunOptions& options);

}  // namespace ullm

#endif  // ULLM_MODEL_MODEL_H_
