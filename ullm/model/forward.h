#ifndef ULLM_MODEL_FORWARD_H_
#define ULLM_MODEL_FORWARD_H_

#include <span>

#include "ullm/model/activations.h"
#include "ullm/model/matmul.h"
#include "ullm/model/model.h"
#include "ullm/model/plan.h"
#include "ullm/model/rope.h"
#include "ullm/model/sequence.h"

namespace ullm {

// The transformer, for one batch of tokens at a time.
class ForwardPass {
 public:
  ForwardPass(const Model& model, const SessionPlan& plan, int threads);

  // Runs the last `count` tokens of each sequence as one batch, and caches their keys and values.
  // Gives the logits of the batch's tokens from `first_wanted` on. For the others, the last layer
  // computes only keys and values. A logit that is not finite is an Error.
  void Forward(std::span<const Sequence> sequences, size_t count, size_t first_wanted,
               const LogitsCallback& callback);

  int threads() const { return pool_.threads(); }

 private:
  friend class LayerRunner;

  struct Layer {
    const LayerWeights& weights;
    const LayerVectors& vectors;
  };

  // One sequence's tokens in the batch, and their place in a layer's cache.
  struct Segment {
    Range tokens;
    const KvLayer* cache;
    size_t first_slot;

    size_t SlotOf(size_t token) const { return first_slot + token - tokens.begin; }
  };

  void Embed(const Matrix& embedding, Token token, float* out) const;
  void SelfAttention(const Layer& layer, std::span<const Segment> segments, Range tokens,
                     Range wanted);
  void FeedForward(const Layer& layer, Range tokens);
  void Classify(const Matrix& classifier, Range tokens, const LogitsCallback& callback);

  void Normalize(const Activations& input, const float* gains, Range tokens,
                 const Activations& out);
  void AddBranch(const Matrix& matrix, const Activations& input, const float* gains, Range tokens);
  void BiasAndNormalize(float* row, size_t offset, const float* bias, const float* gains) const;
  void CacheKeysAndValues(const Layer& layer, const Segment& segment);
  void Attend(const Layer& layer, const Segment& segment, Range tokens);
  void AttendTogether(const Layer& layer, const Segment& segment, size_t kv_head, Range queries,
                      std::byte* scratch) const;

  const Model& model_;
  const Checkpoint& weights_;
  const Shape& shape_;
  const Kernels& kernels_;
  const size_t logit_batch_;
  const float attention_scale_;

  RopeTable rope_;
  ThreadPool pool_;
  MatMul matmul_;

  Activations residual_;  // [dim]
  Activations normed_;    // [dim]
  Activations branch_;    // [dim]
  Activations queries_;   // [query_width]
  Activations keys_;      // [kv_width]
  Activations values_;    // [kv_width]
  Activations attended_;  // [query_width]
  Activations gates_;     // [hidden]
  Activations hidden_;    // [hidden]
  Activations logits_;    // [vocab]
};

}  // namespace ullm

#endif  // ULLM_MODEL_FORWARD_H_
