#include "ullm/model/transformer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "tests/model/fixtures.h"
#include "tests/support/expect_error.h"
#include "ullm/quantize/calibration.h"

namespace ullm {
namespace {

using Logits = std::vector<std::vector<float>>;  // [position][token]

// dim, hidden, layers, heads, kv_heads, head_size, vocab, context
constexpr Shape kOdd = {66, 170, 2, 3, 1, 22, 45, 128};
constexpr Shape kManyHeads = {64, 32, 2, 32, 4, 2, 40, 128};
constexpr Shape kOwnHeadSize = {32, 64, 2, 4, 2, 48, 70, 128};

// All but the last few tokens as one prompt, and those one at a time.
Logits Evaluate(const Model& model, const RunOptions& options, std::span<const Token> tokens) {
  constexpr size_t kSingles = 3;
  Session session(model, options);
  Logits all;
  const auto keep = [&](size_t, std::span<const float> row) {
    all.emplace_back(row.begin(), row.end());
  };
  session.EvalEach(tokens.first(tokens.size() - kSingles), keep);
  for (const Token& token : tokens.last(kSingles)) keep(0, session.Eval({&token, 1}));
  return all;
}

void ExpectReferenceLogits(Checkpoint checkpoint, size_t count, KvType kv, double tolerance) {
  const Model model(std::move(checkpoint));
  const std::vector<Token> tokens = SomeTokens(model.shape(), count);
  ReferenceModel reference(model.checkpoint());
  std::vector<ReferenceModel::Vector> expected(count);
  std::ranges::transform(tokens, expected.begin(),
                         [&](Token token) { return reference.Next(token); });
  for (const Kernels* kernels : AvailableKernels()) {
    const Logits logits = Evaluate(model, {.threads = 1, .kernels = kernels, .kv = kv}, tokens);
    ASSERT_EQ(logits.size(), count);
    for (size_t position = 0; position < count; ++position) {
      ASSERT_LT(RelativeError(logits[position], expected[position]), tolerance)
          << kernels->name << " at position " << position;
    }
  }
}

TEST(Transformer, MatchesTheReferenceAtOddWidthsAcrossBatches) {
  ExpectReferenceLogits(MakeRandomCheckpoint({.shape = kOdd, .tied = false}), 72, KvType::kF32,
                        1e-4);
}

TEST(Transformer, MatchesTheReferenceWithManyHeadsToAKvHead) {
  ExpectReferenceLogits(MakeRandomCheckpoint({kManyHeads, TensorType::kBf16, ByteOrder::kBig}), 36,
                        KvType::kF32, 1e-4);
}

TEST(Transformer, MatchesTheReferenceWithScaledRopeInHalves) {
  Checkpoint checkpoint = MakeRandomCheckpoint({kOwnHeadSize, TensorType::kF16});
  checkpoint.rope = {RopePairing::kHalves, 500, 2, std::vector<float>(24, 1)};
  std::fill_n(checkpoint.rope.divisors.begin() + 3, 10, 8);
  ExpectReferenceLogits(std::move(checkpoint), 24, KvType::kF32, 1e-4);
}

TEST(Transformer, MatchesTheReferenceWithEveryOptionalFeature) {
  ExpectReferenceLogits(MakeRelative(), 260, KvType::kF32, 1e-4);
}

// Rounding errs by up to 0.4% of a block's peak, a dozen times over, and sharp attention magnifies
// that. A wrong layout or step would err by as much as the logits themselves.
TEST(Transformer, StaysNearTheReferenceInEightBits) {
  ExpectReferenceLogits(MakeRandomCheckpoint({kOdd}), 24, KvType::kQ8, 0.08);
  ExpectReferenceLogits(MakeRandomCheckpoint({kOwnHeadSize, TensorType::kQ4_0}), 24, KvType::kQ8,
                        0.08);
}

TEST(Transformer, GivesTheSameBitsWhateverTheThreadCount) {
  for (const TensorType type : {TensorType::kF32, TensorType::kQ5_1}) {
    const Model model(MakeRandomCheckpoint({{160, 224, 2, 6, 3, 16, 530, 64}, type}));
    const std::vector<Token> tokens = SomeTokens(model.shape(), 14);
    const Logits alone = Evaluate(model, {.threads = 1, .kv = {}}, tokens);
    for (const int threads : {2, 7}) {
      EXPECT_EQ(Evaluate(model, {.threads = threads, .kv = {}}, tokens), alone);
    }
  }
}

TEST(Transformer, QuantisedLogitsDoNotDependOnHowTokensAreFed) {
  const Model model(MakeRandomCheckpoint({kOwnHeadSize, TensorType::kQ8_0}));
  const std::vector<Token> tokens = SomeTokens(model.shape(), 20);
  const std::vector<float> expected = Evaluate(model, {}, tokens).back();

  Session session(model, {});
  EXPECT_TRUE(std::ranges::equal(session.Eval(tokens), expected));
  session.Truncate(7);
  session.Feed(SomeTokens(model.shape(), 30));
  session.Truncate(7);
  session.Feed(std::span(tokens).subspan(7, 12));
  EXPECT_TRUE(std::ranges::equal(session.Eval(std::span(tokens).last(1)), expected));
  EXPECT_TRUE(std::ranges::equal(session.tokens(), tokens));
}

TEST(Transformer, GivesTheSameBitsWithWindowsWhateverTheBatchesAndContext) {
  const Model model(MakeRelative(TensorType::kQ8_0));
  const std::vector<Token> tokens = SomeTokens(model.shape(), 300);
  ForEachCache([&](RunOptions options) {
    const Logits expected = Evaluate(model, options, tokens);
    options.context = tokens.size();
    Session session(model, options);
    for (size_t done = 0, step = 1; done < tokens.size(); step = step % 23 + 1) {
      const auto batch = std::span(tokens).subspan(done, std::min(step, tokens.size() - done));
      done += batch.size();
      ASSERT_EQ(LogitsAfter(session, batch), expected[done - 1]) << done;
      session.Feed(SomeTokens(model.shape(), std::min<size_t>(16, tokens.size() - done)));
      session.Truncate(done);
      ASSERT_EQ(session.tokens().size(), done);
    }
  });
}

class WithEachKindOfLayer : public testing::TestWithParam<Checkpoint (*)(TensorType)> {};
INSTANTIATE_TEST_SUITE_P(Transformer, WithEachKindOfLayer,
                         testing::Values(MakeRelative, MakeHybrid));

TEST_P(WithEachKindOfLayer, GivesEachCacheOfABatchTheBitsOfItsOwnPass) {
  constexpr size_t kLength = 40;
  const Model model(GetParam()(TensorType::kQ8_0));
  const std::vector<Token> tokens = SomeTokens(model.shape(), 3 * kLength);
  Transformer transformer(model, {.threads = 1, .kv = {}});
  std::array caches = {transformer.NewCache(), transformer.NewCache(), transformer.NewCache()};
  std::array<Logits, 3> logits;
  for (size_t t = 0; t < kLength; ++t) {
    std::array<Extension, 3> batch{};
    for (size_t i = 0; i < batch.size(); ++i) {
      batch[i] = {&caches[i], {&tokens[i * kLength + t], 1}};
    }
    transformer.Forward(batch);
    transformer.Logits({0, batch.size()}, [&](size_t i, std::span<const float> row) {
      logits[i].emplace_back(row.begin(), row.end());
    });
  }
  for (size_t i = 0; i < logits.size(); ++i) {
    EXPECT_EQ(logits[i], Evaluate(model, {.threads = 1, .kv = {}},
                                  std::span(tokens).subspan(i * kLength, kLength)));
  }
}

TEST_P(WithEachKindOfLayer, GivesTheSameBitsAStageAtATime) {
  const Model model(GetParam()(TensorType::kQ8_0));
  const std::vector<Token> tokens = SomeTokens(model.shape(), 70);
  const RunOptions options = {.threads = 1, .kv = {}};
  Session session(model, options);
  std::vector<float> residual(tokens.size() * model.shape().dim);
  Logits logits;
  const size_t last = 2 * model.shape().layers + 1;
  for (size_t stage = 0; stage <= last; ++stage) {
    RunStages(session.transformer, session.cache, tokens,
              {.stages = {stage, stage + 1}, .residual = residual.data()},
              [&](size_t, size_t count) {
                if (stage < last) return;
                session.transformer.Logits({0, count}, [&](size_t, std::span<const float> row) {
                  logits.emplace_back(row.begin(), row.end());
                });
              });
  }
  EXPECT_EQ(logits, Evaluate(model, options, tokens));
}

TEST(Transformer, RefusesWhatItCannotTakeAndKeepsWhatItHas) {
  const Model model(MakeRandomCheckpoint({kOdd}));
  Session session(model, {.context = 8, .kv = {}});
  session.Feed(SomeTokens(kOdd, 5));
  EXPECT_TRUE(Fails([&] { session.Feed(SomeTokens(kOdd, 4)); }, Fault::kContextFull, {"9", "8"}));
  EXPECT_TRUE(Fails([&] { session.Feed(std::vector<Token>{1, 45}); }, Fault::kArgument, {"45"}));
  EXPECT_TRUE(Fails([&] { session.Feed(std::vector<Token>{-1}); }, Fault::kArgument, {"-1"}));
  EXPECT_TRUE(Fails([&] { session.Eval({}); }, Fault::kArgument, {"no tokens"}));
  EXPECT_EQ(session.tokens().size(), 5U);
}

TEST(Transformer, ANanInAnyMatrixIsAnError) {
  for (const Role role : {Role::kQuery, Role::kKey, Role::kValue, Role::kGate}) {
    Checkpoint checkpoint = MakeRandomCheckpoint({kOdd});
    Store<float>(const_cast<std::byte*>(checkpoint.layers[0][role].data), NAN, checkpoint.order);
    const Model model(std::move(checkpoint));
    for (const Kernels* kernels : AvailableKernels()) {
      for (const KvType kv : {KvType::kF32, KvType::kQ8}) {
        Session session(model, {.threads = 1, .kernels = kernels, .kv = kv});
        EXPECT_TRUE(Fails([&] { session.Eval(SomeTokens(kOdd, 3)); }, Fault::kNumeric, {"NaN"}))
            << kernels->name;
        EXPECT_TRUE(session.tokens().empty());
      }
    }
  }
}

TEST(Plan, KeepsAWindowsCacheSmallAndBiasedKeysInFloats) {
  const Checkpoint checkpoint = MakeRelative(TensorType::kQ8_0);
  const RunPlan plan = PlanRun(checkpoint, {.context = 8192, .kv = {}});
  EXPECT_EQ(plan.kv, KvType::kF32);
  EXPECT_EQ(plan.kv_bytes, (8192 + 2 * 256) * 2 * 16 * sizeof(float));
}

TEST(Rope, IsAsExactAsAFloatAtAnyPosition) {
  Checkpoint checkpoint;
  checkpoint.shape.head_size = 2;  // Its one pair turns by a radian at each position.
  checkpoint.layers.resize(1);
  RopeTable rope(checkpoint, 1);
  for (size_t position = 0; position < (1 << 24); position += position / 8 + 1) {
    const std::array<float, 2> unit = {1, 0};
    std::array<float, 2> head{};
    rope.SetPosition(0, position);
    rope.Apply(LayerRope::kGlobal, 0, unit.data(), head.data());
    EXPECT_NEAR(head[0], std::cos(static_cast<float>(position)), 1.2e-7) << position;
    EXPECT_NEAR(head[1], std::sin(static_cast<float>(position)), 1.2e-7) << position;
  }
}

TEST(Plan, KeepsALongContextSmallUnlessAsked) {
  Checkpoint llama;  // Llama 3.2 1B.
  llama.shape = {2048, 8192, 16, 32, 8, 64, 128256, 131072};
  llama.layers.resize(16);
  const std::byte weights{};
  llama.layers[0][Role::kQuery] = {TensorType::kQ4K, kNativeOrder, &weights};
  const RunPlan plan = PlanRun(llama, {});
  EXPECT_EQ(plan.context, 4096U);
  EXPECT_EQ(plan.kv, KvType::kQ8);
  EXPECT_EQ(plan.kv_bytes, uint64_t{4096} * 16 * 8 * 2 * (64 + 4));
  EXPECT_EQ(PlanRun(llama, {.context = 131072, .kv = {}}).context, 131072U);

  llama.shape = {4096, 11008, 32, 32, 32, 128, 32000, 4096};  // Llama 2 7B.
  llama.layers.resize(32);
  EXPECT_EQ(PlanRun(llama, {}).context, 1024U);
}

}  // namespace
}  // namespace ullm
