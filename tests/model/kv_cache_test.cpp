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

}  // namespace
}  // namespace ullm
