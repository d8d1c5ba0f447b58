#ifndef ULLM_QUANTIZE_DIVERGENCE_H_
#define ULLM_QUANTIZE_DIVERGENCE_H_

#include <span>
#include <vector>

#include "ullm/kernels/kernels.h"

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

}  // namespace ullm

#endif  // ULLM_QUANTIZE_DIVERGENCE_H_
