#include "ullm/generate/sampler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <set>

#include "tests/support/expect_error.h"

namespace ullm {
namespace {

const Kernels& BestKernels() { return *AvailableKernels().front(); }

std::vector<float> RandomLogits(size_t count, float spread, uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<float> logits(count);
  // In steps, so that some are equal.
  for (float& logit : logits) logit = spread * static_cast<float>(random() % 512) / 512;
  return logits;
}

std::vector<float> LogitsOf(std::vector<float> probabilities) {
  for (float& value : probabilities) value = std::log(value);
  return probabilities;
}

std::set<Token> Drawn(SamplerOptions options, const std::vector<float>& logits) {
  options.seed = 1;
  Sampler sampler(options, BestKernels());
  std::set<Token> tokens;
  for (int i = 0; i < 150; ++i) tokens.insert(sampler.Sample(logits));
  return tokens;
}

// Nucleus sampling the plain way: sort everything that passes llama2.c's cut-off.
Token PlainTopP(const std::vector<float>& probabilities, float top_p, float coin) {
  const float floor = (1 - top_p) / static_cast<float>(probabilities.size() - 1);
  std::vector<Token> order(probabilities.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](Token token) { return probabilities[token] < floor; });
  std::ranges::stable_sort(order, std::greater(), [&](Token t) { return probabilities[t]; });
  std::vector<float> sums;
  for (const Token token : order) {
    sums.push_back((sums.empty() ? 0 : sums.back()) + probabilities[token]);
    if (sums.back() > top_p) break;
  }
  return order[std::upper_bound(sums.begin(), sums.end() - 1, coin * sums.back()) - sums.begin()];
}

// The first three draws of llama2.c's generator from the seed 42.
constexpr uint32_t kDrawsFrom42[] = {1456360119, 3359763283, 3393612768};

TEST(Sampler, TossesLlama2csCoins) {
  Sampler sampler({.top_p = 1, .seed = 42}, BestKernels());
  const std::vector<float> even(4096);
  for (const uint32_t draw : kDrawsFrom42) EXPECT_EQ(sampler.Sample(even), draw >> 20);
}

TEST(Sampler, AgreesWithAFullSort) {
  for (const Kernels* kernels : AvailableKernels()) {
    for (uint32_t seed = 0; seed < 24; ++seed) {
      const float top_p = std::array{0.3F, 0.9F, 0.9999999F}[seed % 3];
      const auto logits = RandomLogits(2 + seed * 29, seed % 2 == 0 ? 3 : 40, seed);
      std::vector<float> probabilities(logits.size());
      kernels->softmax(logits.data(), logits.size(), 1 / 0.8F, probabilities.data());
      Sampler sampler({.temperature = 0.8F, .top_p = top_p, .seed = 42}, *kernels);
      for (const uint32_t draw : kDrawsFrom42) {
        const float coin = static_cast<float>(draw >> 8) / (1 << 24);
        EXPECT_EQ(sampler.Sample(logits), PlainTopP(probabilities, top_p, coin)) << seed;
      }
    }
  }
}

TEST(Sampler, ReachesALongTail) {
  // Half of the probability is in 8,000 tokens, each too unlikely for the first scan.
  std::vector<float> probabilities(8001, 0.5F / 8000);
  probabilities[0] = 0.5F;
  const auto logits = LogitsOf(probabilities);
  const float coin = static_cast<float>(kDrawsFrom42[1] >> 8) / (1 << 24);
  const auto second_draw = [&](SamplerOptions options) {
    options.seed = 42;
    Sampler sampler(options, BestKernels());
    sampler.Sample(logits);
    return sampler.Sample(logits);
  };
  const auto token_at = [](float sum) { return (sum - 0.5F) * 16000; };
  EXPECT_NEAR(second_draw({.top_p = 0.9F}), token_at(coin * 0.9F), 8);
  EXPECT_NEAR(second_draw({.top_k = 4001, .top_p = 1}), token_at(coin * 0.75F), 8);
  EXPECT_NEAR(second_draw({.top_p = 1, .min_p = 1e-4F}), token_at(coin), 8);
  EXPECT_EQ(second_draw({.top_p = 1, .min_p = 2e-4F}), 0);
}

TEST(Ranking, OrdersEveryMagnitude) {
  const std::vector<float> values = {0, 1e-42F, 1, 0.25F, 1e-20F, 0.25F, 0.2500001F, 0.9F, 1.01F};
  const std::vector<uint32_t> tokens = {0, 1, 2, 3, 4, 5, 6, 8};
  Ranking ranking;
  ranking.Assign(values, tokens);
  std::vector<Token> order;
  for (size_t rank = 0; rank < ranking.size(); ++rank) {
    order.push_back(ranking[rank].token);
    EXPECT_EQ(ranking[rank].probability, values[order.back()]);
  }
  EXPECT_EQ(order, (std::vector<Token>{8, 2, 6, 3, 5, 4, 1, 0}));
}

TEST(Sampler, GreedyTakesTheFirstLargest) {
  EXPECT_EQ(Drawn({.temperature = 0}, {1, 5, -2, 5}), std::set{1});
}

TEST(Sampler, EachFilterKeepsWhatItShould) {
  const auto logits = LogitsOf({0.1F, 0.4F, 0.05F, 0.25F, 0.2F});
  EXPECT_EQ(Drawn({.top_p = 1}, logits), (std::set{0, 1, 2, 3, 4}));
  EXPECT_EQ(Drawn({.top_p = 0}, logits), (std::set{0, 1, 2, 3, 4}));
  EXPECT_EQ(Drawn({.top_p = 0.7F}, logits), (std::set{1, 3, 4}));
  EXPECT_EQ(Drawn({.top_k = 1, .top_p = 1}, logits), std::set{1});
  EXPECT_EQ(Drawn({.top_k = 2, .top_p = 1}, logits), (std::set{1, 3}));
  EXPECT_EQ(Drawn({.top_k = 99, .top_p = 1}, logits), (std::set{0, 1, 2, 3, 4}));
  EXPECT_EQ(Drawn({.top_p = 1, .min_p = 0.2F}, logits), (std::set{0, 1, 3, 4}));
  EXPECT_EQ(Drawn({.top_p = 1, .min_p = 1}, logits), std::set{1});
  EXPECT_EQ(Drawn({.top_k = 4, .top_p = 1, .min_p = 0.6F}, logits), (std::set{1, 3}));
  // 0.65 of the 0.85 that top-k leaves is over 0.7.
  EXPECT_EQ(Drawn({.top_k = 3, .top_p = 0.7F}, logits), (std::set{1, 3}));
}

TEST(Sampler, DrawsInProportion) {
  // At this temperature the odds are squared: 1 : 9 : 36, of which top-k keeps 9 : 36.
  Sampler sampler({.temperature = 0.5F, .top_k = 2, .top_p = 1, .seed = 3}, BestKernels());
  const auto logits = LogitsOf({0.1F, 0.3F, 0.6F});
  int second = 0;
  for (int i = 0; i < 2000; ++i) second += sampler.Sample(logits) == 1 ? 1 : 0;
  EXPECT_NEAR(second, 400, 60);
}

TEST(Sampler, ExtremeOptionsLeaveACandidate) {
  std::vector<float> logits = RandomLogits(301, 20, 5);
  logits[77] = 21;
  for (const Kernels* kernels : AvailableKernels()) {
    const auto sample = [&](SamplerOptions options) {
      return Sampler(options, *kernels).Sample(logits);
    };
    EXPECT_EQ(sample({.temperature = 1e-38F}), 77);
    EXPECT_EQ(sample({.temperature = 1e-45F, .top_p = 1}), 77);
    EXPECT_EQ(sample({.temperature = 1e-38F, .top_k = 40}), 77);
    EXPECT_EQ(sample({.top_p = 1e-30F}), 77);
    EXPECT_GT(logits.at(sample({.temperature = 1e6F, .top_p = 1e-4F})), 19);
    EXPECT_EQ(sample({.temperature = 3e38F, .top_p = 1e-4F}), 0);
  }
  EXPECT_EQ(Drawn({}, {3}), std::set{0});
}

TEST(Sampler, PenalisesEachRecentTokenOnce) {
  Sampler sampler({.repeat_penalty = 2, .temperature = 0}, BestKernels());
  const auto sample = [&](const std::vector<float>& logits, const std::vector<Token>& history) {
    return sampler.Sample(logits, history);
  };
  EXPECT_EQ(sample({4, 3, 0}, {0}), 1);
  EXPECT_EQ(sample({4, 1.5F, 0}, {0, 0, 0}), 0);
  EXPECT_EQ(sample({-2, -3, -9}, {0}), 1);

  std::vector<Token> history(Sampler::kRepeatWindow, 2);
  history[0] = 0;
  EXPECT_EQ(sample({4, 3, 0}, history), 1);
  history.push_back(2);
  EXPECT_EQ(sample({4, 3, 0}, history), 0);
}

TEST(Sampler, SamplesAmongTheAllowedTokensAlone) {
  const std::vector<float> logits = {9, 4, 3, 9, -1e30F};
  const std::vector<Token> allowed = {2, 1};
  Sampler greedy({.repeat_penalty = 2, .temperature = 0}, BestKernels());
  EXPECT_EQ(greedy.SampleAmong(allowed, logits), 1);
  EXPECT_EQ(greedy.SampleAmong(allowed, logits, std::vector<Token>{1}), 2);
  EXPECT_EQ(greedy.SampleAmong(std::vector<Token>{4}, logits), 4);

  Sampler hot({.temperature = 3e38F, .top_p = 1, .seed = 1}, BestKernels());
  std::set<Token> drawn;
  for (int i = 0; i < 50; ++i) drawn.insert(hot.SampleAmong(allowed, logits));
  EXPECT_EQ(drawn, (std::set{1, 2}));
}

TEST(Sampler, APenaltyCannotOverflow) {
  Sampler sampler({.repeat_penalty = 1e-37F}, BestKernels());
  EXPECT_EQ(sampler.Sample(std::vector<float>{100, 90, 0}, std::vector<Token>{1}), 1);
}

TEST(Sampler, ReportsTheSeedThatItTookFromTheClock) {
  Sampler first({}, BestKernels());
  Sampler again(first.options(), BestKernels());
  const std::vector<float> even(200);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(first.Sample(even), again.Sample(even));
}

TEST(Sampler, RefusesOptionsOutOfRange) {
  const auto refuses = [](SamplerOptions options, std::string_view name) {
    return Fails([&] { return Sampler(options, BestKernels()); }, Fault::kArgument, {name});
  };
  EXPECT_TRUE(refuses({.temperature = std::numeric_limits<float>::quiet_NaN()}, "temperature"));
  EXPECT_TRUE(refuses({.temperature = -1}, "temperature"));
  EXPECT_TRUE(refuses({.top_p = 1.5F}, "top-p"));
  EXPECT_TRUE(refuses({.min_p = 2}, "min-p"));
  EXPECT_TRUE(refuses({.repeat_penalty = 0}, "penalty"));
}

}  // namespace
}  // namespace ullm
