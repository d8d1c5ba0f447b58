// Choosing each next token.
#ifndef ULLM_GENERATE_SAMPLER_H_
#define ULLM_GENERATE_SAMPLER_H_

#include <bit>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ullm/kernels/kernels.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

// Tokens from the likeliest down, with the lower id first among equals.
//
// A sampler looks at the first few of thousands, and a G5 pays dearly for each comparison that it
// mispredicts. So tokens are dealt, without comparing, into buckets by the leading bits of their
// probability, and a bucket is sorted only when it is reached.
class Ranking {
 public:
  struct Entry {
    Token token;
    float probability;
  };

  // Ranks `tokens`, which index `probabilities`.
  void Assign(std::span<const float> probabilities, std::span<const uint32_t> tokens);

  size_t size() const { return size_; }

  Entry operator[](size_t rank) {
    while (rank >= sorted_) SortNextBucket();
    const uint64_t key = keys_[rank];
    return {static_cast<Token>(key), std::bit_cast<float>(static_cast<uint32_t>(~key >> 32))};
  }

 private:
  void SortNextBucket();

  // Positive floats order as their bits do. A key is those bits inverted, and then the token.
  std::vector<uint64_t> keys_;
  std::vector<uint32_t> bucket_ends_;
  size_t size_ = 0;
  size_t sorted_ = 0;
  size_t next_bucket_ = 0;
};

// The defaults are llama2.c's. The steps apply in the order written here.
struct SamplerOptions {
  float repeat_penalty = 1;     // On the tokens among the last kRepeatWindow; 1 is off.
  float frequency_penalty = 0;  // Taken from a token's logit for each time that it was sampled,
  float presence_penalty = 0;   // and this once if it was.
  float temperature = 1;        // 0 always takes the likeliest token.
  size_t top_k = 0;             // 0 is off.
  float top_p = 0.9F;           // Of what top-k left; 0 and 1 are off.
  float min_p = 0;              // As a share of the likeliest token's probability; 0 is off.
  uint64_t seed = 0;            // 0: from the clock.
};

// Added to a token's logit, after the penalties.
using LogitBias = std::vector<std::pair<Token, float>>;

// Short enough to type again, and different for two runs in one second.
uint64_t SeedFromClock();

// Small models ramble at llama2.c's settings, and loop when they are greedy.
inline constexpr SamplerOptions kChatSampling = {
    .repeat_penalty = 1.1F, .temperature = 0.4F, .top_k = 40, .top_p = 0.9F, .min_p = 0.05F};

// Picks each next token. Given llama2.c's options and seed, it picks what llama2.c would.
class Sampler {
 public:
  static constexpr size_t kRepeatWindow = 64;

  // An option that is out of range is an Error.
  Sampler(const SamplerOptions& options, const Kernels& kernels, LogitBias bias = {});

  // `logits` must be finite. `history` is what came before, for the repeat penalty.
  Token Sample(std::span<const float> logits, std::span<const Token> history = {});

  // Likewise, as if the vocabulary had only the `allowed` tokens. There must be at least one.
  Token SampleAmong(std::span<const Token> allowed, std::span<const float> logits,
                    std::span<const Token> history = {});

  // Counts a token of the text, for the frequency and presence penalties.
  void Accept(Token token) { ++counts_[token]; }

  const SamplerOptions& options() const { return options_; }  // With the seed that is in use.

 private:
  struct Kept {
    size_t count = 0;  // From the top of `ranking_`.
    float mass = 0;
  };

  bool UsesTopP() const { return options_.top_p > 0 && options_.top_p < 1; }
  float TossCoin();
  std::span<const float> Penalize(std::span<const float> logits, std::span<const Token> history);
  Token Draw(std::span<const float> logits);
  std::optional<Kept> KeepAbove(float floor);
  Token DrawFromAll(float coin) const;
  Token DrawFromLikeliest(float coin);

  SamplerOptions options_;
  const Kernels* kernels_;
  uint64_t state_;
  LogitBias bias_;
  std::map<Token, size_t> counts_;
  std::vector<float> probabilities_;  // Before the softmax, the penalised logits.
  std::vector<uint32_t> candidates_;
  Ranking ranking_;
};

// The natural logarithm of a token's probability, as the model gave it: before any sampling option.
struct LogProbability {
  Token token;
  float value;
};

// That of `token`, and then those of the `top` likeliest tokens.
std::vector<LogProbability> LogProbabilities(const Kernels& kernels, std::span<const float> logits,
                                             Token token, size_t top);

}  // namespace ullm

#endif  // ULLM_GENERATE_SAMPLER_H_
