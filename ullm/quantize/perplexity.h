// How well a model predicts a text, and how far it is from another model.
#ifndef ULLM_QUANTIZE_PERPLEXITY_H_
#define ULLM_QUANTIZE_PERPLEXITY_H_

#include <functional>
#include <span>
#include <vector>

#include "ullm/kernels/kernels.h"
#include "ullm/model/transformer.h"

namespace ullm {

// The softmax of one token's logits.
class Distribution {
 public:
  explicit Distribution(const Kernels& kernels) : kernels_(&kernels) {}

  // `logits` must stay in place while this is in use.
  void Assign(std::span<const float> logits);

  size_t likeliest() const { return likeliest_; }
  double LogProbability(size_t token) const { return logits_[token] - log_sum_; }

  // The Kullback-Leibler divergence KL(original || this), in nats.
  double DivergenceFrom(const Distribution& original) const;

 private:
  const Kernels* kernels_;
  std::span<const float> logits_;
  std::vector<float> probabilities_;
  size_t likeliest_ = 0;
  double log_sum_ = 0;
};

inline constexpr size_t kShortestPerplexityChunk = 3;

struct Perplexity {
  double value = 0;
  double standard_error = 0;
  size_t chunks = 0;
  size_t scored_tokens = 0;

  // Only with an original to compare against. Each is a mean over the scored tokens.
  double kl_divergence = 0;
  double kl_standard_error = 0;
  double same_top = 0;  // The share at which the likeliest tokens agree.

  // Only if the model has a shortlist: the mean probability, with chat's temperature and min-p, of
  // the tokens that it leaves out.
  std::optional<double> shortlist_loss;
};

// After each batch: the tokens done, out of how many, and the figures so far.
using PerplexityProgress = std::function<void(size_t done, size_t total, const Perplexity& so_far)>;

// By llama.cpp's method, so that figures compare. `tokens` is cut into chunks as long as the
// transformer's context, and the remainder dropped. BOS, if the model uses one, replaces each
// chunk's first token. The tokens after a chunk's middle one are scored. Less than one chunk is an
// Error.
//
// `original`, if there is one, needs the same context and vocabulary. It runs in step with
// `transformer`, so only one batch of logits is ever held.
Perplexity MeasurePerplexity(Transformer& transformer, std::span<const Token> tokens,
                             Transformer* original = nullptr,
                             const PerplexityProgress& on_progress = {});

}  // namespace ullm

#endif  // ULLM_QUANTIZE_PERPLEXITY_H_
