// The forward pass.
#ifndef ULLM_MODEL_TRANSFORMER_H_
#define ULLM_MODEL_TRANSFORMER_H_

#include <array>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "ullm/formats/checkpoint.h"
#include "ullm/model/kv_cache.h"
#include "ullm/model/matmul.h"
#include "ullm/model/model.h"

namespace ullm {

// Rotary position embedding for a batch. Its sines and cosines are computed once for all layers.
class RopeTable {
 public:
  RopeTable(const Checkpoint& checkpoint, size_t batch);

  void SetPosition(size_t token, size_t position);

  // Rotates one head of the batch's token `token`. `out` must not be `head`.
  void Apply(LayerRope rope, size_t token, const float* head, float* out) const;

 private:
  struct Rotation {
    float cosine;
    float sine;
  };

  // Both are empty for a RoPE that no layer uses.
  struct Angles {
    std::vector<double> frequencies;  // [pair]
    std::vector<Rotation> rotations;  // [token][pair]
  };

  RopePairing pairing_;
  size_t pairs_;
  std::array<Angles, 2> angles_;  // Indexed by LayerRope.
};

using LogitsCallback = std::function<void(size_t index, std::span<const float> logits)>;

// Tokens to append to a cache. A batch is one or more of these, and its rows are their tokens.
struct Extension {
  KvCache* cache;
  std::span<const Token> tokens;
};

struct ForwardOptions {
  // The first row that needs a hidden state. For those before it, the last layer computes only
  // keys and values.
  size_t first_wanted = 0;

  // Calibration runs a few stages at a time, and keeps the residual stream between them. Stage 0
  // is the embedding, each layer is two stages, and the last is the final norm.
  Range stages = {0, std::numeric_limits<size_t>::max()};
  float* residual = nullptr;            // [row][dim], updated in place.
  const Checkpoint* weights = nullptr;  // Matrices to use in place of the model's.

  bool is_replay = false;  // The tokens came from TakeBackForReplay(), so no keys are stored.
};

// The activations that a group of matrices is multiplied by. A convolution layer uses the first
// two.
enum class MatrixInput : uint8_t { kQueryKeyValue, kOutput, kGateUp, kDown, kClassifier };

// Holds only threads and scratch memory. Its results are the same bits whatever the thread count,
// and however tokens are divided into batches.
class Transformer {
 public:
  // `model` must outlive it.
  Transformer(const Model& model, const RunOptions& options);
  Transformer(const Transformer&) = delete;
  Transformer& operator=(const Transformer&) = delete;

  KvCache NewCache() const { return {model_.checkpoint(), plan_.context, plan_.kv}; }

  // Appends each extension to its cache. They have at most plan().batch tokens in all.
  void Forward(std::span<const Extension> batch, const ForwardOptions& options = {});

  // The rows that the last stage to multiply by `input` used. Those of kClassifier are the final
  // hidden states.
  const Activations& rows(MatrixInput input) const;

  // Gives the logits of `rows` of the last batch. A logit that is not finite is an Error.
  void Logits(Range rows, const LogitsCallback& callback);

  // Appends any number of tokens, a batch at a time, and gives the logits after each one from
  // `first_wanted` on. After an Error the cache has none of them.
  void Eval(KvCache& cache, std::span<const Token> tokens, size_t first_wanted,
            const LogitsCallback& callback);

  // Likewise. Returns the logits after the last token, which hold until the next call.
  std::span<const float> Eval(KvCache& cache, std::span<const Token> tokens);

  // Likewise, with no logits.
  void Feed(KvCache& cache, std::span<const Token> tokens) {
    Eval(cache, tokens, tokens.size(), {});
  }

  const Model& model() const { return model_; }
  const RunPlan& plan() const { return plan_; }
  const Kernels& kernels() const { return kernels_; }
  const ThreadPool& pool() const { return pool_; }
  int threads() const { return pool_.threads(); }  // Fewer than asked if the system refused some.

 private:
  struct Layer {
    size_t index;
    const LayerWeights& weights;
    const LayerVectors& vectors;
  };

  // One extension's rows in the batch, and their place in a layer's cache.
  struct CachedRows {
    Range tokens;
    const KvLayer* cache;
    size_t first_slot;

    size_t SlotOf(size_t token) const { return first_slot + token - tokens.begin; }
  };

  void Embed(Token token, float* out) const;
  void Replay(KvCache& cache);
  void SelfAttention(const Layer& layer, std::span<const Extension> batch, Range tokens,
                     Range wanted, bool is_replay);
  void Convolve(const Layer& layer, std::span<const Extension> batch, Range tokens);
  void FeedForward(const Layer& layer, Range tokens);

  void Normalize(const Activations& input, const float* gains, Range tokens,
                 const Activations& out);
  void AddBranch(const Matrix& matrix, const Activations& input, const float* gains, Range tokens);
  void BiasAndNormalize(float* row, size_t offset, const float* bias, const float* gains) const;
  void CacheKeysAndValues(const Layer& layer, const CachedRows& cached);
  void Attend(const Layer& layer, const CachedRows& cached, Range tokens);
  void AttendTogether(const Layer& layer, const CachedRows& cached, size_t kv_head, Range queries,
                      std::byte* scratch) const;

  const Model& model_;
  const Checkpoint* weights_;  // Of the last Forward().
  const Shape& shape_;
  RunPlan plan_;
  const Kernels& kernels_;
  float attention_scale_;
  RopeTable rope_;
  ThreadPool pool_;
  MatMul matmul_;

  Activations residual_;   // [dim]
  Activations normed_;     // [dim]
  Activations branch_;     // [dim]
  Activations queries_;    // [query_width]
  Activations keys_;       // [kv_width]
  Activations values_;     // [kv_width]
  Activations attended_;   // [query_width]
  Activations gates_;      // [hidden]
  Activations hidden_;     // [hidden]
  Activations logits_;     // [vocab]
  Activations projected_;  // [3 * dim]; only a convolution layer touches it
  Buffer<float> zeros_;    // [dim]; a convolution's inputs before the first token
};

}  // namespace ullm

#endif  // ULLM_MODEL_TRANSFORMER_H_
