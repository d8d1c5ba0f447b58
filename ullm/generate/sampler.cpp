#include "ullm/generate/sampler.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "platform/platform.h"
#include "ullm/base/error.h"

namespace ullm {
namespace {

// Eight buckets for each power of two below 2.
constexpr int kBucketShift = 20;
constexpr uint32_t kBuckets = 1024;

// Read as an integer: on PowerPC, a float register's bits come only by way of a store and a stall.
uint32_t InvertedBits(const float& probability) {
  uint32_t bits = 0;
  std::memcpy(&bits, &probability, sizeof bits);
  return ~bits;
}

uint32_t BucketOf(uint32_t inverted_bits) { return (inverted_bits >> kBucketShift) % kBuckets; }

constexpr float kLargest = std::numeric_limits<float>::max();
constexpr float kCoinStep = 0x1p-24F;

// A scan for the tokens above a floor costs far less than ranking them, so the floor starts where
// it usually suffices, and falls only if it must.
constexpr float kFirstFloor = 0x1p-12F;
constexpr float kFloorStep = 0x1p-4F;

void CheckRange(std::string_view name, float value, float least, float most) {
  if (!(value >= least && value <= most)) {
    Fail(Fault::kArgument, "{} cannot be {}", name, value);
  }
}

}  // namespace

void Ranking::Assign(std::span<const float> probabilities, std::span<const uint32_t> tokens) {
  size_ = tokens.size();
  sorted_ = 0;
  next_bucket_ = 0;
  if (keys_.size() < size_) keys_.resize(size_);

  // Each bucket's count becomes its start, which moves to its end as it fills.
  bucket_ends_.assign(kBuckets, 0);
  for (const uint32_t token : tokens) ++bucket_ends_[BucketOf(InvertedBits(probabilities[token]))];
  std::exclusive_scan(bucket_ends_.begin(), bucket_ends_.end(), bucket_ends_.begin(), uint32_t{0});
  for (const uint32_t token : tokens) {
    const uint32_t bits = InvertedBits(probabilities[token]);
    keys_[bucket_ends_[BucketOf(bits)]++] = uint64_t{bits} << 32 | token;
  }
}

void Ranking::SortNextBucket() {
  const size_t end = bucket_ends_[next_bucket_++];
  std::sort(keys_.data() + sorted_, keys_.data() + end);
  sorted_ = end;
}

uint64_t SeedFromClock() {
  const auto microseconds = static_cast<uint64_t>(platform::MonotonicSeconds() * 1e6);
  return (platform::UnixSeconds() + microseconds) % 999'999'999 + 1;
}

Sampler::Sampler(const SamplerOptions& options, const Kernels& kernels, LogitBias bias)
    : options_(options),
      kernels_(&kernels),
      state_(options.seed != 0 ? options.seed : SeedFromClock()),
      bias_(std::move(bias)) {
  options_.seed = state_;
  CheckRange("the repeat penalty", options.repeat_penalty, std::numeric_limits<float>::min(),
             kLargest);
  CheckRange("the frequency penalty", options.frequency_penalty, -2, 2);
  CheckRange("the presence penalty", options.presence_penalty, -2, 2);
  for (const auto& [token, addend] : bias_) CheckRange("a logit's bias", addend, -100, 100);
  CheckRange("the temperature", options.temperature, 0, kLargest);
  CheckRange("top-p", options.top_p, 0, 1);
  CheckRange("min-p", options.min_p, 0, 1);
}

Token Sampler::Sample(std::span<const float> logits, std::span<const Token> history) {
  return Draw(Penalize(logits, history));
}

Token Sampler::SampleAmong(std::span<const Token> allowed, std::span<const float> logits,
                           std::span<const Token> history) {
  logits = Penalize(logits, history);
  std::vector<float> gathered(allowed.size());
  std::ranges::transform(allowed, gathered.begin(), [&](Token token) { return logits[token]; });
  return allowed[Draw(gathered)];
}

Token Sampler::Draw(std::span<const float> logits) {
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
  const float penalty = options_.repeat_penalty;
  const bool counts = options_.frequency_penalty != 0 || options_.presence_penalty != 0;
  if (penalty == 1 && !counts && bias_.empty()) return logits;
  probabilities_.assign(logits.begin(), logits.end());
  for (const Token token : history.last(std::min(history.size(), kRepeatWindow))) {
    // From the original each time, so that a token which came twice is penalised once.
    const float logit = logits[token];
    probabilities_[token] =
        std::clamp(logit > 0 ? logit / penalty : logit * penalty, -kLargest, kLargest);
  }
  for (const auto& [token, count] : counts_) {
    probabilities_[token] -=
        static_cast<float>(count) * options_.frequency_penalty + options_.presence_penalty;
  }
  for (const auto& [token, addend] : bias_) probabilities_[token] += addend;
  return probabilities_;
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

// What the options keep, if the tokens that reach `floor` are enough to tell. Every sum runs from
// the likeliest token down, in single precision, as llama2.c's do.
std::optional<Sampler::Kept> Sampler::KeepAbove(float floor) {
  const size_t size = probabilities_.size();
  candidates_.resize(size);
  const size_t count = kernels_->select(probabilities_.data(), size, floor, candidates_.data());
  const bool uses_top_k = options_.top_k > 0 && options_.top_k < size;
  const size_t most = uses_top_k ? options_.top_k : size;
  // Either there are no more to keep, or all of them together would not move the coin.
  const bool complete = count >= most || static_cast<float>(most) * floor < kCoinStep;
  if (count == 0 || (uses_top_k && !complete)) return std::nullopt;

  ranking_.Assign(probabilities_, std::span(candidates_).first(count));
  const size_t ranked = std::min(count, most);
  float whole = uses_top_k ? 0 : 1;
  for (size_t rank = 0; uses_top_k && rank < ranked; ++rank) whole += ranking_[rank].probability;

  const float enough = UsesTopP() ? options_.top_p * whole : kLargest;
  const float least = options_.min_p * ranking_[0].probability;
  Kept kept;
  while (kept.count < ranked && kept.mass <= enough && ranking_[kept.count].probability >= least) {
    kept.mass += ranking_[kept.count++].probability;
  }
  if (complete || kept.mass > enough || least >= floor) return kept;
  return std::nullopt;
}

Token Sampler::DrawFromLikeliest(float coin) {
  std::optional<Kept> kept;
  for (float floor = kFirstFloor; !kept; floor *= kFloorStep) kept = KeepAbove(floor);

  const float target = coin * kept->mass;
  float sum = 0;
  for (size_t rank = 0; rank + 1 < kept->count; ++rank) {
    sum += ranking_[rank].probability;
    if (target < sum) return ranking_[rank].token;
  }
  return ranking_[kept->count - 1].token;
}

std::vector<LogProbability> LogProbabilities(const Kernels& kernels, std::span<const float> logits,
                                             Token token, size_t top) {
  std::vector<float> probabilities(logits.size());
  kernels.softmax(logits.data(), logits.size(), 1, probabilities.data());
  const size_t best = kernels.argmax(logits.data(), logits.size());
  const float offset = std::log(probabilities[best]) - logits[best];

  std::vector<LogProbability> result = {{token, logits[token] + offset}};
  std::vector<float> left(logits.begin(), logits.end());
  while (result.size() <= std::min(top, logits.size())) {
    const size_t next = kernels.argmax(left.data(), left.size());
    result.push_back({static_cast<Token>(next), logits[next] + offset});
    left[next] = -kLargest;
  }
  return result;
}

}  // namespace ullm
