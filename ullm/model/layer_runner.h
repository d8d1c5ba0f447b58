#ifndef ULLM_MODEL_LAYER_RUNNER_H_
#define ULLM_MODEL_LAYER_RUNNER_H_

#include <functional>
#include <span>

#include "ullm/model/forward.h"

namespace ullm {

// The activations that a group of matrices is multiplied by.
enum class MatrixInput : uint8_t { kQueryKeyValue, kOutput, kGateUp, kDown, kClassifier };

// Runs the forward pass one layer at a time, for calibration. The caller keeps each sequence's
// residual stream, [token][dim], and passes in the matrices, so it can replace them with quantised
// ones between calls. Norms and biases always come from the model.
class LayerRunner {
 public:
  // Called for each batch, in order. rows[0] to rows[count - 1] belong to the tokens from `first`.
  using Observer =
      std::function<void(MatrixInput input, const Activations& rows, size_t first, size_t count)>;

  // options.context is the longest sequence. `model` must outlive the runner.
  LayerRunner(const Model& model, const SessionOptions& options);

  void Embed(const Matrix& embedding, std::span<const Token> tokens, std::span<float> residual);

  // A layer is these two in turn. Each updates the residual stream of one whole sequence.
  void SelfAttention(size_t layer, const LayerWeights& weights, std::span<float> residual,
                     const Observer& observer = {});
  void FeedForward(size_t layer, const LayerWeights& weights, std::span<float> residual,
                   const Observer& observer = {});

  // These two take any run of tokens after the last layer. The first multiplies nothing.
  void ObserveClassifierInput(std::span<const float> residual, const Observer& observer);
  void Classify(const Matrix& classifier, std::span<const float> residual,
                const LogitsCallback& callback);

  const ThreadPool& pool() const { return forward_.pool_; }
  const Kernels& kernels() const { return *plan_.kernels; }

 private:
  // Copies each batch into the forward pass, and calls step(first token, count).
  void ForEachBatch(std::span<const float> residual,
                    const std::function<void(size_t, size_t)>& step);
  void CopyOut(size_t first, size_t count, std::span<float> residual) const;

  size_t dim_;
  SessionPlan plan_;
  Buffer<std::byte> storage_;
  KvLayer cache_;
  ForwardPass forward_;
};

}  // namespace ullm

#endif  // ULLM_MODEL_LAYER_RUNNER_H_
