#include "ullm/generate/sampler.h"

#include <algorithm>
#include <limits>

#include "platform/platform.h"
#include "ullm/base/error.h"

namespace ullm {
namespace {

constexpr float kLargest = std::numeric_limits<float>::max();
constexpr float kCoinStep = 0x1p-24F;

// In most steps, more tokens than any usual top-k are at least this likely.
constexpr float kLikely = 0x1p-16F;

void CheckRange(std::string_view name, float value, float least, float most) {
  if (!(value >= least && value <= most)) {
    Fail(Fault::kArgument, "{} cannot be {}", name, value);
  }
}

// Short enough to type again, and different for two runs in one second.
uint64_t SeedFromClock() {
  const auto microseconds = static_cast<uint64_t>(platform::MonotonicSeconds() * 1e6);
  return (platform::UnixSeconds() + microseconds) % 999'999'999 + 1;
}

}  // namespace

Sampler::Sampler(const SamplerOptions& options, const Kernels& kernels)
    : options_(options),
      kernels_(&kernels),
      state_(options.seed != 0 ? options.seed : SeedFromClock()) {
  options_.seed = state_;
  CheckRange("the repeat penalty", options.repeat_penalty, std::numeric_limits<float>::min(),
             kLargest);
  CheckRange("the temperature", options.temperature, 0, kLargest);
  CheckRange("top-p", options.top_p, 0, 1);
  CheckRange("min-p", options.min_p, 0, 1);
}

Token Sampler::Sample(std::span<const float> logits, std::span<const Token> history) {
  if (options_.repeat_penalty != 1) logits = Penalize(logits, history);
  if (options_.temperature == 0) {
    return static_cast<Token>(kernels_->argmax(logits.data(), logits.size()));
  }
  // A scale of zero or infinity would make NaNs.
  const float scale = 1 / std::clamp(options_.temperature, 1e-30F, 1e30F);
  probabilities_.resize(logits.size());
  kernels_->softmax(logits.data(), logits.size(), scale, probabilities_.data());

  const bool keeps_all = !UsesTopP() && options_.top_k == 0 && options_.min_p == 0;
  return keeps_all ? DrawFromAll(TossCoin()) : DrawFromLikeliest(TossCoin());
}

// xorshift64*, cut to a float in [0, 1).
float Sampler::TossCoin() {
  state_ ^= state_ >> 12;
  state_ ^= state_ << 25;
  state_ ^= state_ >> 27;
  return static_cast<float>(static_cast<uint32_t>(state_ * 0x2545F4914F6CDD1DULL >> 40)) *
         kCoinStep;
}

std::span<const float> Sampler::Penalize(std::span<const float> logits,
                                         std::span<const Token> history) {
  probabilities_.assign(logits.begin(), logits.end());
  const float penalty = options_.repeat_penalty;
  for (const Token token : history.last(std::min(history.size(), kRepeatWindow))) {
    // From the original each time, so that a token which came twice is penalised once.
    const float logit = logits[token];
    probabilities_[token] =
        std::clamp(logit > 0 ? logit / penalty : logit * penalty, -kLargest, kLargest);
  }
  return probabilities_;
}

// Ranks at least one token, and every one that the options could keep.
void Sampler::RankCandidates() {
  const size_t size = probabilities_.size();
  float floor = kLikely;
  if (options_.top_k == 0) {
    // Tokens under this cannot together make up 1 - top_p.
    floor = UsesTopP() ? (1 - options_.top_p) / static_cast<float>(size - 1) : 0;
    if (options_.min_p > 0) {
      const float best = probabilities_[kernels_->argmax(probabilities_.data(), size)];
      floor = std::max(floor, options_.min_p * best);
    }
  }
  candidates_.resize(size);
  size_t count = kernels_->select(probabilities_.data(), size, floor, candidates_.data());
  if (count < std::max<size_t>(options_.top_k, 1)) {
    const float negligible = kCoinStep / static_cast<float>(size);
    count = kernels_->select(probabilities_.data(), size, negligible, candidates_.data());
  }
  ranking_.Assign(probabilities_, std::span(candidates_).first(count));
}

Token Sampler::DrawFromAll(float coin) const {
  float sum = 0;
  for (size_t token = 0; token < probabilities_.size(); ++token) {
    sum += probabilities_[token];
    if (coin < sum) return static_cast<Token>(token);
  }
  // Rounding left the sum short of the coin. The last token may be one that cannot occur.
  return static_cast<Token>(kernels_->argmax(probabilities_.data(), probabilities_.size()));
}

// Every sum runs from the likeliest token down, in single precision, as llama2.c's do.
Token Sampler::DrawFromLikeliest(float coin) {
  RankCandidates();
  size_t most = ranking_.size();
  float whole = 1;
  if (options_.top_k > 0) {
    most = std::min(most, options_.top_k);
    whole = 0;
    for (size_t rank = 0; rank < most; ++rank) whole += ranking_[rank].probability;
  }

  const float enough = UsesTopP() ? options_.top_p * whole : kLargest;
  const float floor = options_.min_p * ranking_[0].probability;
  size_t kept = 0;
  float mass = 0;
  while (kept < most && mass <= enough && ranking_[kept].probability >= floor) {
    mass += ranking_[kept++].probability;
  }

  const float target = coin * mass;
  float sum = 0;
  for (size_t rank = 0; rank + 1 < kept; ++rank) {
    sum += ranking_[rank].probability;
    if (target < sum) return ranking_[rank].token;
  }
  return ranking_[kept - 1].token;
}

}  // namespace ullm
