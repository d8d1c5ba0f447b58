#include <gtest/gtest.h>

#include "tests/support/chain_model.h"
#include "tests/support/expect_error.h"
#include "ullm/engine/engine.h"
#include "ullm/generate/prompt.h"

namespace ullm {
namespace {

struct Author {
  explicit Author(const std::map<Token, Token>& next, size_t context = 256)
      : chain(next), engine(chain.loaded(), OneThread(context)) {
    callbacks.on_text = [this](std::string_view text) { pieces.emplace_back(text); };
  }

  Outcome Continue(std::string_view text) {
    Sampler greedy({.temperature = 0}, engine.session().kernels());
    return engine.Complete(engine.EncodePrompt(text), {greedy, rules, callbacks});
  }

  ChainModel chain;
  Engine engine;
  StopRules rules;
  Callbacks callbacks;
  std::vector<std::string> pieces;
};

std::map<Token, Token> Endless() { return ChainModel::Spelling("abc", ChainModel::Byte('a')); }

TEST(Complete, StopsAtEveryEndIdAndAtBos) {
  for (const Token end : {ChainModel::kEos, ChainModel::kTurnEnd, ChainModel::kBos}) {
    const Outcome outcome = Author(ChainModel::Spelling("abc", end)).Continue("a");
    EXPECT_EQ(outcome.text, "bc");
    EXPECT_EQ(outcome.reason, StopReason::kEndToken);
  }
}

TEST(Complete, CanIgnoreEnds) {
  auto next = ChainModel::Spelling("ab");
  next[ChainModel::kEos] = ChainModel::kBos;
  next[ChainModel::kBos] = ChainModel::Byte('a');
  Author author(next);
  author.rules = {.max_tokens = 5, .texts = {}, .ignore_ends = true};
  EXPECT_EQ(author.Continue("a").text, "bab");
}

TEST(Complete, DoesNotEvaluateTheLastToken) {
  Author author(Endless());
  author.rules.max_tokens = 4;
  const Outcome outcome = author.Continue("a");
  EXPECT_EQ(outcome.text, "bcab");
  EXPECT_EQ(outcome.reason, StopReason::kMaxTokens);
  EXPECT_EQ(author.chain.Spell(author.engine.session().tokens()), "<s>abca");
  EXPECT_EQ(outcome.prompt.tokens, 2);
  EXPECT_EQ(outcome.generation.tokens, 3);
}

TEST(Complete, StopsAtTheEndOfTheContext) {
  const Outcome outcome = Author(Endless(), 4).Continue("a");
  EXPECT_EQ(outcome.text, "bca");
  EXPECT_EQ(outcome.reason, StopReason::kContextFull);
}

TEST(Complete, RefusesAPromptThatDoesNotFitBeforeReadingAnyOfIt) {
  Author author(Endless(), 100);
  EXPECT_TRUE(
      Fails([&] { author.Continue(std::string(100, 'a')); }, Fault::kContextFull, {"101", "100"}));
  EXPECT_TRUE(author.engine.session().tokens().empty());
  EXPECT_EQ(author.Continue(std::string(99, 'a')).text, "b");
}

TEST(Complete, GivesWholeCharacters) {
  Author author(
      ChainModel::Spelling("a\xE6\xA0\xAA"
                           "b\xF0\x9F"));
  author.Continue("a");
  EXPECT_EQ(author.pieces, (std::vector<std::string>{"\u682A", "b", "\uFFFD"}));
}

TEST(Complete, HoldsBackAStopStringAcrossTokens) {
  Author author(ChainModel::Spelling("abcdef"));
  author.rules.texts = {"cdx", "de"};
  const Outcome outcome = author.Continue("a");
  EXPECT_EQ(author.pieces, (std::vector<std::string>{"b", "c"}));
  EXPECT_EQ(outcome.reason, StopReason::kStopText);

  author.rules.texts = {"efg"};
  EXPECT_EQ(author.Continue("a").text, "bcdef");
}

TEST(Complete, AStopStringMatchesASpecialToken) {
  auto next = ChainModel::Spelling("ab", ChainModel::kTurnStart);
  next[ChainModel::kTurnStart] = ChainModel::Byte('c');
  Author author(next);
  EXPECT_EQ(author.Continue("a").text, "bc");
  author.rules.texts = {"<|im_start|>"};
  EXPECT_EQ(author.Continue("a").text, "b");
  author.rules.texts = {"b<|im_start|>c"};
  EXPECT_EQ(author.Continue("a").reason, StopReason::kStopText);
}

TEST(Complete, AStopStringMayHoldACarriageReturn) {
  Author author(ChainModel::Spelling("ab\r\nc"));
  author.rules.texts = {"\r\n"};
  EXPECT_EQ(author.Continue("a").text, "b");
}

TEST(Complete, ReportsProgressAndCancelsBetweenBatches) {
  Author author(Endless());
  std::vector<size_t> reports;
  author.callbacks.on_progress = [&](size_t done, size_t total) {
    EXPECT_EQ(total, 2 * kLargestBatch + 1);
    reports.push_back(done);
  };
  author.callbacks.cancelled = [&] { return reports.size() == 2; };
  const Outcome outcome = author.Continue(std::string(2 * kLargestBatch, 'a'));
  EXPECT_EQ(outcome.reason, StopReason::kCancelled);
  EXPECT_EQ(reports, (std::vector<size_t>{0, kLargestBatch}));
  EXPECT_EQ(outcome.text, "");
}

TEST(EncodePrompt, AddsBosOnlyIfTheModelUsesItOrThereIsNothingElse) {
  const ChainModel chain({}, false);
  EXPECT_EQ(chain.Spell(EncodePrompt(chain.tokenizer(), "a")), "a");
  EXPECT_EQ(chain.Spell(EncodePrompt(chain.tokenizer(), "")), "<s>");
}

}  // namespace
}  // namespace ullm
