#ifndef ULLM_MODEL_FORWARD_H_
#define ULLM_MODEL_FORWARD_H_

#include <span>

#include "ullm/model/activations.h"
#include "ullm/model/kv_cache.h"
#include "ullm/model/matmul.h"
#include "ullm/model/model.h"
#include "ullm/model/plan.h"
#include "ullm/model/rope.h"

namespace ullm {

// The transformer, for one batch of tokens at a time.
class ForwardPass {
 public:
  ForwardPass(const Model& model, const SessionPlan& plan, int threads);

  // Adds the keys and values of `tokens` to the `cached` that are in `cache`. RoPE takes the first
  // to be at `position`. Only the tokens from `first_wanted` on can then be classified, since the
  // last layer computes no more than keys and values for the others.
  void Forward(std::span<const Token> tokens, const KvCache& cache, size_t cached, size_t position,
               size_t first_wanted);

  // Returns a row of logits for each of `tokens`, at most the plan's logit_batch.
  const Activations& Classify(const Matrix& classifier, Range tokens);

  int threads() const { return pool_.threads(); }

 private:
  friend class LayerRunner;

  struct Layer {
    const LayerWeights& weights;
    const LayerVectors& vectors;
    const KvLayer& cache;
    size_t slot;  // Of the batch's first token.
  };

  void Embed(const Matrix& embedding, Token token, float* out) const;
  void SelfAttention(const Layer& layer, Range tokens, Range wanted);
  void FeedForward(const Layer& layer, Range tokens);

  void Normalize(const Activations& input, const float* gains, Range tokens,
                 const Activations& out);
  void AddBranch(const Matrix& matrix, const Activations& input, const float* gains, Range tokens);
  void BiasAndNormalize(float* row, size_t offset, const float* bias, const float* gains) const;
  void CacheKeysAndValues(const Layer& layer, Range tokens);
  void Attend(const Layer& layer, Range tokens);
  void AttendTogether(const Layer& layer, size_t kv_head, Range queries, std::byte* scratch) const;

  const Model& model_;
  const Checkpoint& weights_;
  const Shape& shape_;
  const Kernels& kernels_;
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
