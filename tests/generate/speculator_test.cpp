#include <gtest/gtest.h>

#include "tests/support/chain_model.h"
#include "ullm/generate/draft.h"

namespace ullm {
namespace {

// Always guesses token 7.
class FixedDrafter : public Drafter {
 public:
  FixedDrafter(float cost, size_t& asked) : cost_(cost), asked_(asked) {}

  std::optional<Guess> Next(std::span<const Token> /*text*/) override {
    ++asked_;
    return Guess{7, 0};
  }
  float Prior(size_t /*confidence*/) const override { return 0.6F; }
  float cost() const override { return cost_; }

 private:
  float cost_;
  size_t& asked_;
};

struct Policy {
  explicit Policy(float draft_cost) {
    std::vector<std::unique_ptr<Drafter>> drafters;
    drafters.push_back(std::make_unique<FixedDrafter>(draft_cost, asked));
    speculator.emplace(std::move(drafters), 7, cost);
  }

  // The guesses made in `passes` passes, in each of which the model gives `token` throughout.
  size_t Play(size_t passes, Token token) {
    size_t guesses = 0;
    while (passes-- > 0) {
      std::vector<Token> text = {1};
      speculator->Draft(text, {}, 7);
      guesses += text.size() - 1;
      for (size_t i = 0; i < (token == 7 ? text.size() : 1); ++i) speculator->Observe(i, token);
    }
    return guesses;
  }

  ChainModel chain{{}};
  PassCost cost{chain.model().checkpoint(), /*timed=*/false};
  size_t asked = 0;
  std::optional<Speculator> speculator;
};

TEST(Speculator, StopsGuessingWhenWrongAndStartsAgainWhenRight) {
  for (const float draft_cost : {0.0F, 0.1F}) {
    Policy policy(draft_cost);
    float spent = 0;
    for (int pass = 0; pass < 400; ++pass) spent += policy.cost.Of(policy.Play(1, 8));
    EXPECT_LT(spent + static_cast<float>(policy.asked) * draft_cost, 1.1 * 400);
    policy.Play(100, 7);
    EXPECT_EQ(policy.Play(1, 7), 7);
  }
}

TEST(PassCost, FollowsTheClock) {
  const ChainModel chain({});
  PassCost cost(chain.model().checkpoint(), /*timed=*/true);
  for (const double per_guess : {0.5, 0.1}) {
    for (int pass = 0; pass < 20; ++pass) {
      cost.Record(0, 2);
      cost.Record(3, 2 * (1 + 3 * per_guess));
    }
    EXPECT_NEAR(cost.Of(1), 1 + per_guess, 0.01);
  }
}

TEST(PassCost, KeepsMeasuringPlainPasses) {
  const ChainModel chain({});
  PassCost cost(chain.model().checkpoint(), /*timed=*/true);
  EXPECT_TRUE(cost.wants_plain_pass());
  cost.Record(0, 1);
  int passes = 0;
  for (; passes < 1000 && !cost.wants_plain_pass(); ++passes) cost.Record(7, 5);
  EXPECT_GT(passes, 30);
  EXPECT_LT(passes, 100);
  EXPECT_NEAR(cost.Of(7), 5, 0.01);
}

TEST(PhraseDrafter, MergesTheTableWithTheText) {
  const uint32_t after_2 = Phrase::Extend(0, 2);
  std::vector<Phrase> phrases = {{after_2, 5, 32}, {Phrase::Extend(after_2, 1), 6, 64}};
  std::ranges::sort(phrases, {}, &Phrase::hash);
  const std::vector<std::byte> tables = WriteAcceleration(0, 0, {}, phrases);
  Checkpoint checkpoint;
  checkpoint.shape.vocab = 10;
  checkpoint.acceleration = ReadAcceleration(tables, 0, 10);
  const auto next = [&](const std::vector<Token>& text) {
    const auto guess = MakePhraseDrafter(checkpoint)->Next(text);
    return guess ? guess->token : kNoToken;
  };
  EXPECT_EQ(next({3}), kNoToken);
  EXPECT_EQ(next({2}), 5);
  EXPECT_EQ(next({1, 2}), 6);
  EXPECT_EQ(next({2, 7, 2}), 7);
  EXPECT_EQ(next({2, 7, 1, 2}), 6);
  EXPECT_EQ(next({3, 1, 2, 7, 3, 1, 2}), 7);
}

TEST(ContextDrafter, FollowsTheLongestMatchAndThenTheLatest) {
  const auto next = [&](const std::vector<Token>& text) {
    const auto guess = MakeContextDrafter()->Next(text);
    return guess ? guess->token : kNoToken;
  };
  EXPECT_EQ(next({1}), kNoToken);
  EXPECT_EQ(next({1, 2, 3}), kNoToken);
  EXPECT_EQ(next({1, 2, 3, 9, 2, 4, 1, 2}), 3);
  EXPECT_EQ(next({2, 3, 2, 4, 2}), 4);
  EXPECT_EQ(next({5, 5}), 5);
}

}  // namespace
}  // namespace ullm
