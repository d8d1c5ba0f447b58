#include "ullm/model/session.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "tests/model/reference.h"
#include "tests/support/expect_error.h"
#include "ullm/model/thread_pool.h"
#include "ullm/model/random_checkpoint.h"
#include "ullm/tensor/random.h"

namespace ullm {
namespace {

using Logits = std::vector<std::vector<float>>;  // [position][token]

// dim, hidden, layers, heads, kv_heads, head_size, vocab, context
constexpr Shape kOdd = {66, 170, 2, 3, 1, 22, 45, 128};
constexpr Shape kManyHeads = {64, 32, 2, 32, 4, 2, 40, 128};
constexpr Shape kOwnHeadSize = {32, 64, 2, 4, 2, 48, 70, 128};

std::vector<Token> SomeTokens(const Shape& shape, size_t count) {
  Noise noise(count);
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = static_cast<Token>(noise.Below(shape.vocab));
  return tokens;
}

// All but the last few tokens as one prompt, and those one at a time.
Logits Evaluate(const Model& model, const SessionOptions& options, std::span<const Token> tokens) {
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
      const double largest = std::abs(expected[position]).max();
      for (size_t i = 0; i < model.shape().vocab; ++i) {
        ASSERT_NEAR(logits[position][i], expected[position][i], tolerance * largest)
            << kernels->name << " at position " << position;
      }
    }
  }
}

TEST(Session, MatchesTheReferenceAtOddWidthsAcrossBatches) {
  ExpectReferenceLogits(MakeRandomCheckpoint({.shape = kOdd, .tied = false}), 72, KvType::kF32,
                        1e-4);
}

TEST(Session, MatchesTheReferenceWithManyHeadsToAKvHead) {
  ExpectReferenceLogits(MakeRandomCheckpoint({kManyHeads, TensorType::kBf16, ByteOrder::kBig}), 36,
                        KvType::kF32, 1e-4);
}

TEST(Session, MatchesTheReferenceWithScaledRopeInHalves) {
  Checkpoint checkpoint = MakeRandomCheckpoint({kOwnHeadSize, TensorType::kF16});
  checkpoint.rope = {RopePairing::kHalves, 500, 2, std::vector<float>(24, 1)};
  std::fill_n(checkpoint.rope.divisors.begin() + 3, 10, 8);
  ExpectReferenceLogits(std::move(checkpoint), 24, KvType::kF32, 1e-4);
}

// Rounding errs by up to 0.4% of a block's peak, a dozen times over, and sharp attention magnifies
// that. A wrong layout or step would err by as much as the logits themselves.
TEST(Session, StaysNearTheReferenceInEightBits) {
  ExpectReferenceLogits(MakeRandomCheckpoint({kOdd}), 24, KvType::kQ8, 0.08);
  ExpectReferenceLogits(MakeRandomCheckpoint({kOwnHeadSize, TensorType::kQ4_0}), 24, KvType::kQ8,
                        0.08);
}

TEST(Session, GivesTheSameBitsWhateverTheThreadCount) {
  for (const TensorType type : {TensorType::kF32, TensorType::kQ5_1}) {
    const Model model(MakeRandomCheckpoint({{160, 224, 2, 6, 3, 16, 530, 64}, type}));
    const std::vector<Token> tokens = SomeTokens(model.shape(), 14);
    const Logits alone = Evaluate(model, {.threads = 1, .kv = {}}, tokens);
    for (const int threads : {2, 7})
      EXPECT_EQ(Evaluate(model, {.threads = threads, .kv = {}}, tokens), alone);
  }
}

TEST(Session, QuantisedLogitsDoNotDependOnHowTokensAreFed) {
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

TEST(Session, RefusesWhatItCannotTakeAndKeepsWhatItHas) {
  const Model model(MakeRandomCheckpoint({kOdd}));
  Session session(model, {.context = 8, .kv = {}});
  session.Feed(SomeTokens(kOdd, 5));
  EXPECT_TRUE(Fails([&] { session.Feed(SomeTokens(kOdd, 4)); }, Fault::kContextFull, {"9", "8"}));
  EXPECT_TRUE(Fails([&] { session.Feed(std::vector<Token>{1, 45}); }, Fault::kArgument, {"45"}));
  EXPECT_TRUE(Fails([&] { session.Feed(std::vector<Token>{-1}); }, Fault::kArgument, {"-1"}));
  EXPECT_TRUE(Fails([&] { session.Eval({}); }, Fault::kArgument, {"no tokens"}));
  EXPECT_EQ(session.tokens().size(), 5U);
}

TEST(Session, ANanInAnyMatrixIsAnError) {
  for (const auto matrix :
       {&LayerWeights::query, &LayerWeights::key, &LayerWeights::value, &LayerWeights::gate}) {
    Checkpoint checkpoint = MakeRandomCheckpoint({kOdd});
    Store<float>(const_cast<std::byte*>((checkpoint.layers[0].*matrix).data), NAN,
                 checkpoint.order);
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

TEST(ThreadPool, KeepsItsThreadsThroughSmallJobs) {
  const ThreadPool pool(4, 1);
  std::atomic<int> threads_met = 0;
  for (int round = 0; round < 5; ++round) {
    for (const uint64_t multiplies : {1 << 30, 70 << 10}) {
      pool.ParallelFor(multiplies, [&](Task) {
        thread_local bool met = false;
        if (!std::exchange(met, true)) ++threads_met;
      });
    }
  }
  EXPECT_EQ(threads_met, pool.threads());
}

TEST(Plan, KeepsALongContextSmallUnlessAsked) {
  Checkpoint llama;  // Llama 3.2 1B.
  llama.shape = {2048, 8192, 16, 32, 8, 64, 128256, 131072};
  llama.layers.resize(16);
  llama.layers[0].query.type = TensorType::kQ4K;
  const SessionPlan plan = PlanSession(llama, {});
  EXPECT_EQ(plan.context, 4096U);
  EXPECT_EQ(plan.kv, KvType::kQ8);
  EXPECT_EQ(plan.kv_bytes, uint64_t{4096} * 16 * 8 * 2 * (64 + 4));
  EXPECT_EQ(PlanSession(llama, {.context = 131072, .kv = {}}).context, 131072U);

  llama.shape = {4096, 11008, 32, 32, 32, 128, 32000, 4096};  // Llama 2 7B.
  EXPECT_EQ(PlanSession(llama, {}).context, 1024U);
}

}  // namespace
}  // namespace ullm
