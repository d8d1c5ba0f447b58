#include <gtest/gtest.h>

#include <cstdlib>
#include <random>
#include <set>

#include "tests/support/chain_model.h"
#include "tests/support/expect_error.h"
#include "tests/support/files.h"
#include "ullm/formats/gguf/model.h"
#include "ullm/generate/constraint.h"

namespace ullm {
namespace {

// At Q4_0, because QEMU runs integers five times as fast as floats.
const std::shared_ptr<const LoadedModel>& Sample() {
  static const TemporaryFolder kFolder;
  static const auto kSample = [] {
    const Checkpoint original = LoadCheckpoint(SourcePath("sample/sample.gguf"));
    std::string file;
    gguf::Write(
        gguf::PlanConversion(
            original, ByteOrder::kLittle,
            [](TensorId id) { return IsInLayer(id.role) ? TensorType::kQ4_0 : TensorType::kQ8_0; }),
        [&](Bytes piece) { file += AsText(piece); });
    return std::make_shared<const LoadedModel>(
        LoadCheckpoint(kFolder.Write("sample.gguf", AsBytes(file))));
  }();
  return kSample;
}

// All that a caller can see of two turns, the state that they leave included.
struct Trace {
  std::vector<std::string> texts;
  std::vector<std::vector<Token>> tokens;
  std::vector<StopReason> reasons;

  bool operator==(const Trace&) const = default;
};

struct Case {
  RunOptions run;
  SamplerOptions sampling;
  StopRules stop;
  bool chats;
  bool has_schema;
};

Case RandomCase(std::mt19937& random) {
  const auto pick = [&](auto... choices) {
    return std::array{choices...}[random() % sizeof...(choices)];
  };
  Case c = {
      OneThread(pick(30U, 33U, 96U)), {}, {}, pick(false, true), pick(false, false, false, true)};
  c.run.kernels = AvailableKernels()[random() % AvailableKernels().size()];
  c.run.kv = pick(KvType::kQ8, KvType::kF32);
  c.sampling = {.repeat_penalty = pick(1.0F, 1.0F, 1.1F),
                .temperature = pick(0.0F, 0.3F, 1.0F),
                .top_k = pick(0U, 3U),
                .seed = random() + uint64_t{1}};
  c.stop = {
      .max_tokens = pick(7U, 12U, 20U), .texts = {pick("the", "ay", "never")}, .ignore_ends = true};
  return c;
}

Trace Play(const Case& c, const DraftOptions& draft, size_t& guessed) {
  const std::string text = "One day, the cat sat. One day, the cat sat. One day";
  static const JsonSchema kSchema = JsonSchema::Parse(AsBytes(
      R"({"properties": {"the cat": {"type": "string"}}, "required": ["the cat"], "type": "object"})"));
  Engine engine(Sample(), c.run, draft);
  Request request = {.text = text, .sampling = c.sampling, .stop = c.stop};
  if (c.has_schema) request.schema = kSchema;
  Trace trace;
  for (int turn = 0; turn < 2; ++turn) {
    if (c.chats) request.messages.push_back({"user", text});
    const Outcome outcome = Generate(engine, request);
    if (c.chats) request.messages.push_back({"assistant", outcome.text});
    const auto held = engine.cache().tokens();
    trace.texts.push_back(outcome.text);
    trace.tokens.insert(trace.tokens.end(), {outcome.tokens, {held.begin(), held.end()}});
    trace.reasons.push_back(outcome.reason);
    guessed += outcome.guessed;
  }
  return trace;
}

TEST(Speculation, NeverChangesTheText) {
  std::mt19937 random(13);
  const int cases = std::getenv("ULLM_TEST_LONG") != nullptr ? 300 : 16;
  size_t guessed = 0;
  std::set<StopReason> reasons;
  for (int i = 0; i < cases; ++i) {
    const Case c = RandomCase(random);
    const DraftOptions draft = {1 + random() % kMostDraftTokens, i % 2 == 0 ? Sample() : nullptr};
    const Trace plain = Play(c, {.tokens = 0}, guessed);
    ASSERT_TRUE(Play(c, draft, guessed) == plain) << "case " << i;
    reasons.insert(plain.reasons.begin(), plain.reasons.end());
  }
  EXPECT_GT(guessed, 0);
  for (const StopReason reason :
       {StopReason::kStopText, StopReason::kMaxTokens, StopReason::kContextFull}) {
    EXPECT_TRUE(reasons.contains(reason)) << NameOf(reason);
  }
}

constexpr std::string_view kAlphabet = "abcdefghijklmnopqrstuvwxyz";

Outcome Recite(std::string_view prompt, const DraftOptions& draft, size_t context, size_t count) {
  const ChainModel chain(ChainModel::Spelling(kAlphabet, ChainModel::Byte('a')));
  Engine engine(chain.loaded(), OneThread(context), draft);
  Outcome outcome = Generate(
      engine,
      {.text = std::string(prompt), .sampling = {.temperature = 0}, .stop = {.max_tokens = count}});
  EXPECT_EQ(engine.cache().size(), outcome.prompt_tokens + outcome.tokens.size() - 1);
  return outcome;
}

TEST(Speculation, RightGuessesSavePassesUpToTheLimit) {
  const std::string prompt = Format("{0}{0}", kAlphabet);
  for (const size_t most : {0, 1, 3}) {
    const Outcome outcome = Recite(prompt, {.tokens = most}, 256, 26);
    EXPECT_EQ(outcome.text, kAlphabet);
    EXPECT_EQ(outcome.passes, 1 + 24 / (most + 1));  // The first is timed with no guesses.
    EXPECT_EQ(outcome.guessed, 25 - outcome.passes);
  }
}

TEST(Speculation, StopsInTheMiddleOfAPassAtEveryPosition) {
  const std::string prompt = Format("{0}{0}", kAlphabet);
  for (size_t count = 1; count <= 10; ++count) {
    EXPECT_EQ(Recite(prompt, {}, prompt.size() + count, 99).text, kAlphabet.substr(0, count));
    EXPECT_EQ(Recite(prompt, {}, 256, count).text, kAlphabet.substr(0, count));
  }
}

TEST(Speculation, ADraftOfAnotherVocabularyIsRefusedByName) {
  const ChainModel chain({});
  EXPECT_TRUE(Fails([&] { Engine(chain.loaded(), OneThread(64), {.model = Sample()}); },
                    Fault::kUnsupported, {"sample.gguf", "vocabulary"}));
}

}  // namespace
}  // namespace ullm
