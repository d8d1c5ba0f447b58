#ifndef ULLM_GENERATE_SAMPLER_H_
#define ULLM_GENERATE_SAMPLER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ullm/generate/ranking.h"
#include "ullm/kernels/kernels.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

// The defaults are llama2.c's. The steps apply in the order written here.
struct SamplerOptions {
  float repeat_penalty = 1;  // On the tokens among the last kRepeatWindow; 1 is off.
  float temperature = 1;     // 0 always takes the likeliest token.
  size_t top_k = 0;          // 0 is off.
  float top_p = 0.9F;        // Of what top-k left; 0 and 1 are off.
  float min_p = 0;           // As a share of the likeliest token's probability; 0 is off.
  uint64_t seed = 0;         // 0: from the clock.
};

// Small models ramble at llama2.c's settings, and loop when they are greedy.
inline constexpr SamplerOptions kChatSampling = {
    .repeat_penalty = 1.1F, .temperature = 0.4F, .top_k = 40, .top_p = 0.9F, .min_p = 0.05F};

// Picks each next token. Given llama2.c's options and seed, it picks what llama2.c would.
class Sampler {
 public:
  static constexpr size_t kRepeatWindow = 64;

  // An option that is out of range is an Error.
  Sampler(const SamplerOptions& options, const Kernels& kernels);

  // `logits` must be finite. `history` is what came before, for the repeat penalty.
  Token Sample(std::span<const float> logits, std::span<const Token> history = {});

  // Likewise, as if the vocabulary had only the `allowed` tokens. There must be at least one.
  Token SampleAmong(std::span<const Token> allowed, std::span<const float> logits,
                    std::span<const Token> history = {});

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
  std::vector<float> probabilities_;  // Before the softmax, the penalised logits.
  std::vector<uint32_t> candidates_;
  Ranking ranking_;
};

}  // namespace ullm

#endif  // ULLM_GENERATE_SAMPLER_H_
