#include "ullm/generate/generate.h"

#include <gtest/gtest.h>

#include "tests/support/chain_model.h"
#include "tests/support/expect_error.h"

namespace ullm {
namespace {

struct Author {
  explicit Author(const std::map<Token, Token>& next, size_t context = 256)
      : chain(next), session(chain.model(), OneThread(context)) {
    callbacks.on_text = [this](std::string_view text) { pieces.emplace_back(text); };
  }

  Outcome Continue(std::string_view text) {
    Sampler greedy({.temperature = 0}, session.kernels());
    return Generate(session, chain.tokenizer(), greedy, EncodePrompt(chain.tokenizer(), text),
                    rules, callbacks);
  }

  ChainModel chain;
  Session session;
  StopRules rules;
  Callbacks callbacks;
  std::vector<std::string> pieces;
};

std::map<Token, Token> Endless() { return ChainModel::Spelling("abc", ChainModel::Byte('a')); }

TEST(Generate, StopsAtEveryEndIdAndAtBos) {
  for (const Token end : {ChainModel::kEos, ChainModel::kTurnEnd, ChainModel::kBos}) {
    const Outcome outcome = Author(ChainModel::Spelling("abc", end)).Continue("a");
    EXPECT_EQ(outcome.text, "bc");
    EXPECT_EQ(outcome.reason, StopReason::kEndToken);
  }
}

TEST(Generate, CanIgnoreEnds) {
  auto next = ChainModel::Spelling("ab");
  next[ChainModel::kEos] = ChainModel::kBos;
  next[ChainModel::kBos] = ChainModel::Byte('a');
  Author author(next);
  author.rules = {.max_tokens = 5, .texts = {}, .ignore_ends = true};
  EXPECT_EQ(author.Continue("a").text, "bab");
}

TEST(Generate, DoesNotEvaluateTheLastToken) {
  Author author(Endless());
  author.rules.max_tokens = 4;
  const Outcome outcome = author.Continue("a");
  EXPECT_EQ(outcome.text, "bcab");
  EXPECT_EQ(outcome.reason, StopReason::kMaxTokens);
  EXPECT_EQ(author.chain.Spell(author.session.tokens()), "<s>abca");
  EXPECT_EQ(outcome.prompt.tokens, 2);
  EXPECT_EQ(outcome.generation.tokens, 3);
}

TEST(Generate, StopsAtTheEndOfTheContext) {
  const Outcome outcome = Author(Endless(), 4).Continue("a");
  EXPECT_EQ(outcome.text, "bca");
  EXPECT_EQ(outcome.reason, StopReason::kContextFull);
}

TEST(Generate, RefusesAPromptThatDoesNotFitBeforeReadingAnyOfIt) {
  Author author(Endless(), 100);
  EXPECT_TRUE(
      Fails([&] { author.Continue(std::string(100, 'a')); }, Fault::kContextFull, {"101", "100"}));
  EXPECT_TRUE(author.session.tokens().empty());
  EXPECT_EQ(author.Continue(std::string(99, 'a')).text, "b");
}

TEST(Generate, GivesWholeCharacters) {
  Author author(
      ChainModel::Spelling("a\xE6\xA0\xAA"
                           "b\x1b\xF0\x9F"));
  author.Continue("a");
  EXPECT_EQ(author.pieces, (std::vector<std::string>{"\u682A", "b", "\uFFFD"}));
}

TEST(Generate, HoldsBackAStopStringAcrossTokens) {
  Author author(ChainModel::Spelling("abcdef"));
  author.rules.texts = {"cdx", "de"};
  const Outcome outcome = author.Continue("a");
  EXPECT_EQ(author.pieces, (std::vector<std::string>{"b", "c"}));
  EXPECT_EQ(outcome.reason, StopReason::kStopText);

  author.rules.texts = {"efg"};
  EXPECT_EQ(author.Continue("a").text, "bcdef");
}

TEST(Generate, ReportsProgressAndCancelsBetweenBatches) {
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
