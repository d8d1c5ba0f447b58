#include "ullm/model/sequence.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "tests/model/fixtures.h"

namespace ullm {
namespace {

constexpr SessionOptions kFloats = {.threads = 1, .kv = KvType::kF32};
constexpr SessionOptions kBytes = {.threads = 1, .kv = KvType::kQ8};

std::vector<float> ProbeAfter(const Model& model, const SessionOptions& options,
                              std::span<const Token> tokens) {
  Session session(model, options);
  session.Feed(tokens);
  return Probe(session);
}

TEST(Truncate, KeepsNothingRatherThanPartOfAWindow) {
  const Model model(MakeRelative());
  const std::vector<Token> tokens = SomeTokens(model.shape(), 300);
  Session session(model, kBytes);
  session.Feed(tokens);
  const size_t shortest = session.sequence().cache().window_start() + 36;
  ASSERT_LE(shortest, tokens.size() - kLargestBatch);
  session.Truncate(shortest);
  EXPECT_EQ(Probe(session), ProbeAfter(model, kBytes, std::span(tokens).first(shortest)));
  session.Truncate(shortest - 1);
  EXPECT_TRUE(session.tokens().empty());
  EXPECT_EQ(Probe(session), ProbeAfter(model, kBytes, {}));
}

struct Round {
  size_t fed;
  size_t first;
  size_t count;
};

void ExpectReferenceAfterDiscards(Checkpoint checkpoint, const std::vector<Round>& rounds) {
  const Model model(std::move(checkpoint));
  ReferenceModel reference(model.checkpoint());
  Session session(model, kFloats);
  for (const auto [fed, first, count] : rounds) {
    const std::vector<Token> tokens = SomeTokens(model.shape(), fed);
    for (const Token token : tokens) reference.Next(token);
    session.Feed(tokens);
    const size_t size = session.tokens().size();
    reference.Discard(static_cast<ptrdiff_t>(first), static_cast<ptrdiff_t>(count));
    session.Discard(first, count);
    ASSERT_EQ(session.tokens().size(), size - count);
    EXPECT_LT(RelativeError(session.Eval(std::vector<Token>{3}), reference.Next(3)), 2e-4) << fed;
  }
}

TEST(Discard, MatchesTheReferenceWhereverTheGapsAre) {
  ExpectReferenceAfterDiscards(
      MakeLlama(),
      {{40, 5, 11}, {9, 5, 3}, {20, 12, 7}, {21, 2, 6}, {8, 0, 1}, {10, 30, 40}, {7, 9, 0}});
}

TEST(Discard, MatchesTheReferenceWithWindows) {
  // The gap lies among the tokens that the windowed layers have, before them, and across their
  // start.
  ExpectReferenceAfterDiscards(
      MakeRelative(),
      {{30, 5, 11}, {208, 5, 20}, {100, 5, 13}, {119, 5, 1}, {3, 270, 9}, {4, 5, 300}});
}

TEST(Discard, KeepsNothingRatherThanPartOfAWindow) {
  const Model model(MakeRelative());
  Session session(model, kBytes);
  session.Feed(SomeTokens(model.shape(), 300));
  session.Discard(5, 290);
  EXPECT_TRUE(session.tokens().empty());
}

TEST(Discard, RoundsTheEarlierKeysOnceHoweverOftenItIsCalled) {
  const Model model(MakeLlama());
  const std::vector<Token> tokens = SomeTokens(model.shape(), 70);
  Session once(model, kBytes);
  Session often(model, kBytes);
  once.Feed(tokens);
  often.Feed(tokens);
  once.Discard(9, 50);
  for (int i = 0; i < 50; ++i) often.Discard(9, 1);
  EXPECT_EQ(Probe(often), Probe(once));

  EXPECT_EQ(often.sequence().exact_tokens(), 9U);
  often.Truncate(9);
  EXPECT_EQ(Probe(often), ProbeAfter(model, kBytes, std::span(tokens).first(9)));
}

TEST(CopyPrefix, GivesTheBitsOfReadingIt) {
  const Model model(MakeRelative());
  const std::vector<Token> tokens = SomeTokens(model.shape(), 300);
  Session from(model, kBytes);
  Session to(model, kBytes);
  from.Feed(tokens);
  to.Feed(SomeTokens(model.shape(), 9));
  to.sequence().CopyPrefix(from.sequence(), 280);
  EXPECT_EQ(Probe(to), ProbeAfter(model, kBytes, std::span(tokens).first(280)));
}

}  // namespace
}  // namespace ullm
