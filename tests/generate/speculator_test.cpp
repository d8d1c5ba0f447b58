#include <gtest/gtest.h>

#include "tests/support/chain_model.h"
#include "ullm/generate/draft.h"

namespace ullm {
namespace {

struct Policy {
  explicit Policy(float draft_cost) {
    const auto always_7 = [this](std::span<const Token> /*text*/) {
      ++asked;
      return Guess{7, 0};
    };
    speculator.emplace(std::vector{Drafter{always_7, {0.6F}, draft_cost}}, 7, cost);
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
  const std::vector<uint32_t> hashes = Phrase::HashesAtEnd(std::vector<Token>{1, 2});
  std::vector<Phrase> phrases = {{hashes[0], 5, 32}, {hashes[1], 6, 64}};
  std::ranges::sort(phrases, {}, &Phrase::hash);
  const std::vector<std::byte> tables = WriteAcceleration(0, 0, {}, phrases);
  const Drafter drafter = MakePhraseDrafter(ReadAcceleration(tables, 0, 10), 10);
  const auto next = [&](const std::vector<Token>& text) {
    const auto guess = drafter.next(text);
    return guess ? guess->token : kNoToken;
  };
  EXPECT_EQ(next({3}), kNoToken);
  EXPECT_EQ(next({2}), 5);
  EXPECT_EQ(next({1, 2}), 6);
  EXPECT_EQ(next({2, 7, 2}), 7);
  EXPECT_EQ(next({2, 7, 1, 2}), 6);
  EXPECT_EQ(next({3, 1, 2, 7, 3, 1, 2}), 7);
}

// Files store these, so they must not change. The values follow docs/quantizing.md.
TEST(Phrase, HashesAsTheFormatSays) {
  EXPECT_EQ(Phrase::HashesAtEnd(std::vector<Token>{1, 2}),
            (std::vector<uint32_t>{0xdaa7d85f, 0xde28c843}));
}

TEST(PhraseDrafter, FollowsTheLongestMatchAndThenTheCommonest) {
  const auto next = [&](const std::vector<Token>& text) {
    const auto guess = MakePhraseDrafter({}, 10).next(text);
    return guess ? guess->token : kNoToken;
  };
  EXPECT_EQ(next({1}), kNoToken);
  EXPECT_EQ(next({1, 2, 3}), kNoToken);
  EXPECT_EQ(next({1, 2, 3, 9, 2, 4, 1, 2}), 3);
  EXPECT_EQ(next({2, 4, 2, 4, 2, 3, 5, 2}), 4);
  EXPECT_EQ(next({5, 5}), 5);
}

}  // namespace
}  // namespace ullm
