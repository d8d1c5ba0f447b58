#include "ullm/model/kv_cache.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "tests/model/fixtures.h"

namespace ullm {
namespace {

constexpr RunOptions kBytes = {.threads = 1, .kv = KvType::kQ8};

std::vector<float> ProbeAfter(const Model& model, const RunOptions& options,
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
  const size_t shortest = session.cache.window_start() + 36;
  ASSERT_LE(shortest, tokens.size() - kLargestBatch);
  session.Truncate(shortest);
  EXPECT_EQ(Probe(session), ProbeAfter(model, kBytes, std::span(tokens).first(shortest)));
  session.Truncate(shortest - 1);
  EXPECT_TRUE(session.tokens().empty());
  EXPECT_EQ(Probe(session), ProbeAfter(model, kBytes, {}));
}

TEST(CopyPrefix, GivesTheBitsOfReadingIt) {
  const Model model(MakeRelative());
  const std::vector<Token> tokens = SomeTokens(model.shape(), 300);
  Session from(model, kBytes);
  Session to(model, kBytes);
  from.Feed(tokens);
  to.Feed(SomeTokens(model.shape(), 9));
  to.cache.CopyPrefix(from.cache, 280);
  EXPECT_EQ(Probe(to), ProbeAfter(model, kBytes, std::span(tokens).first(280)));
  to.cache.CopyPrefix(from.cache, 60);  // The windowed layers no longer have these.
  EXPECT_TRUE(to.tokens().empty());
  EXPECT_EQ(Probe(to), ProbeAfter(model, kBytes, {}));
}

TEST(Convolutions, GoOnFromAnyPrefixWithTheBitsOfReadingIt) {
  const Model model(MakeHybrid(TensorType::kQ8_0));
  const std::vector<Token> tokens = SomeTokens(model.shape(), 150);
  std::vector<std::vector<float>> expected;
  Session whole(model, kBytes);
  whole.EvalEach(tokens, [&](size_t, auto row) { expected.emplace_back(row.begin(), row.end()); });

  // A step back of up to 126 tokens finds its inputs, and a replay is 8 tokens or all of them.
  Session cut(model, {.threads = 3, .kv = KvType::kQ8});
  Session copy(model, kBytes);
  cut.Feed(tokens);
  for (const size_t count : {149U, 24U, 23U, 22U, 20U, 9U, 8U, 7U, 2U, 1U, 0U}) {
    const auto rest = std::span(tokens).subspan(count);
    cut.Truncate(count);
    copy.cache.CopyPrefix(whole.cache, count);
    for (Session* session : {&cut, &copy}) {
      ASSERT_EQ(session->tokens().size(), count);
      ASSERT_EQ(LogitsAfter(*session, rest.first(1)), expected[count]) << count;
    }
    if (count > 20) cut.Feed(rest.subspan(1));  // It overwrites the inputs of the early tokens.
  }
}

TEST(Convolutions, ReplayTwoTokensForEachLayerAndNoneAfterABatchOfGuesses) {
  const Model model(MakeHybrid());
  Session session(model, kBytes);
  session.Feed(SomeTokens(model.shape(), 200));
  session.Truncate(200 - kLargestBatch - 1);
  EXPECT_TRUE(session.cache.TakeBackForReplay().empty());
  session.Truncate(50);
  EXPECT_EQ(session.cache.TakeBackForReplay().size(), 8U);
}

}  // namespace
}  // namespace ullm
