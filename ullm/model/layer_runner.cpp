#include "ullm/model/layer_runner.h"

#include <algorithm>

namespace ullm {

LayerRunner::LayerRunner(const Model& model, const SessionOptions& options)
    : dim_(model.shape().dim),
      plan_(PlanSession(model.checkpoint(), options)),
      storage_(KvLayer::StorageBytes(model.shape(), plan_.kv, plan_.context)),
      cache_(model.shape(), plan_.kv, plan_.context, storage_.data()),
      forward_(model, plan_, options.threads) {}

void LayerRunner::Embed(const Matrix& embedding, std::span<const Token> tokens,
                        std::span<float> residual) {
  for (size_t t = 0; t < tokens.size(); ++t) {
    forward_.Embed(embedding, tokens[t], &residual[t * dim_]);
  }
}

void LayerRunner::SelfAttention(size_t layer, const LayerWeights& weights,
                                std::span<float> residual, const Observer& observer) {
  if (residual.size() / dim_ > plan_.context) {
    Fail(Fault::kContextFull, "{} tokens do not fit in a context of {}", residual.size() / dim_,
         plan_.context);
  }
  ForEachBatch(residual, [&](size_t first, size_t count) {
    for (size_t t = 0; t < count; ++t) forward_.rope_.SetPosition(t, first + t);
    const ForwardPass::Segment segment = {{0, count}, &cache_, first};
    forward_.SelfAttention({weights, forward_.model_.vectors(layer)}, {&segment, 1}, {0, count},
                           {0, count});
    CopyOut(first, count, residual);
    if (!observer) return;
    observer(MatrixInput::kQueryKeyValue, forward_.normed_, first, count);
    observer(MatrixInput::kOutput, forward_.attended_, first, count);
  });
}

void LayerRunner::FeedForward(size_t layer, const LayerWeights& weights, std::span<float> residual,
                              const Observer& observer) {
  ForEachBatch(residual, [&](size_t first, size_t count) {
    forward_.FeedForward({weights, forward_.model_.vectors(layer)}, {0, count});
    CopyOut(first, count, residual);
    if (!observer) return;
    observer(MatrixInput::kGateUp, forward_.normed_, first, count);
    observer(MatrixInput::kDown, forward_.hidden_, first, count);
  });
}

void LayerRunner::ObserveClassifierInput(std::span<const float> residual,
                                         const Observer& observer) {
  ForEachBatch(residual, [&](size_t first, size_t count) {
    forward_.Normalize(forward_.residual_, forward_.model_.final_norm(), {0, count},
                       forward_.normed_);
    observer(MatrixInput::kClassifier, forward_.normed_, first, count);
  });
}

void LayerRunner::Classify(const Matrix& classifier, std::span<const float> residual,
                           const LogitsCallback& callback) {
  ForEachBatch(residual, [&](size_t first, size_t count) {
    forward_.Classify(classifier, {0, count}, [&](size_t t, std::span<const float> logits) {
      callback(first + t, logits);
    });
  });
}

void LayerRunner::ForEachBatch(std::span<const float> residual,
                               const std::function<void(size_t, size_t)>& step) {
  const size_t tokens = residual.size() / dim_;
  for (size_t first = 0; first < tokens; first += plan_.batch) {
    const size_t count = std::min(plan_.batch, tokens - first);
    for (size_t t = 0; t < count; ++t) {
      std::copy_n(&residual[(first + t) * dim_], dim_, forward_.residual_[t]);
    }
    step(first, count);
  }
}

void LayerRunner::CopyOut(size_t first, size_t count, std::span<float> residual) const {
  for (size_t t = 0; t < count; ++t) {
    std::copy_n(forward_.residual_[t], dim_, &residual[(first + t) * dim_]);
  }
}

}  // namespace ullm
