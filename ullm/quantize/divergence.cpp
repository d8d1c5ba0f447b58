#include "ullm/quantize/divergence.h"

#include <algorithm>
#include <cmath>

namespace ullm {

void Distribution::Assign(std::span<const float> logits) {
  logits_ = logits;
  probabilities_.resize(logits.size());
  kernels_->softmax(logits.data(), logits.size(), 1, probabilities_.data());
  // By way of the likeliest token, whose probability cannot have underflowed.
  likeliest_ = kernels_->argmax(logits.data(), logits.size());
  log_sum_ = logits[likeliest_] - std::log(double{probabilities_[likeliest_]});
}

double Distribution::DivergenceFrom(const Distribution& original) const {
  double sum = 0;
  for (size_t token = 0; token < logits_.size(); ++token) {
    sum +=
        original.probabilities_[token] * (original.LogProbability(token) - LogProbability(token));
  }
  return std::max(sum, 0.0);
}

}  // namespace ullm
