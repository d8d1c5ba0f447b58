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

// The transformer itself, for one batch of tokens at a time.
class ForwardPass {
 public:
  ForwardPass(const Model& model, const SessionPlan& plan, int threads);

  // Caches the keys and values of `tokens`, the first of which is at `position`. Only the tokens
  // from `first_wanted` on can then be classified: the last layer spares the others most of its
  // work.
  void Forward(std::span<const Token> tokens, KvCache& cache, size_t position, size_t first_wanted);

  // Returns a row of logits for each of `tokens`, at most the plan's logit_batch.
  const Activations& Classify(const Matrix& classifier, Range tokens);

  int threads() const { return pool_.threads(); }

 private:
  friend class LayerRunner;

  void Embed(const Matrix& embedding, Token token, float* out) const;
  void Normalize(const float* gains, Range tokens);
  void AddToResidual(const Matrix& matrix, const Activations& input, Range tokens);
  void SelfAttention(size_t layer, const LayerWeights& weights, const KvCache& cache, size_t slot,
                     Range tokens, Range wanted);
  void CacheKeysAndValues(const KvCache& kv, size_t layer, Range tokens);
  void Attend(const KvCache& kv, size_t layer, Range tokens);
  void AttendTogether(const KvHead& cache, size_t kv_head, Range queries, std::byte* scratch) const;
  void FeedForward(size_t layer, const LayerWeights& weights, Range tokens);

  const Model& model_;
  const Checkpoint& weights_;
  const Shape& shape_;
  const Kernels& kernels_;

  Rotator rotator_;
  ThreadPool pool_;
  MatMul matmul_;
  size_t position_ = 0;

  Activations residual_;  // [dim]
  Activations normed_;    // [dim]
  Activations update_;    // [dim]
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
