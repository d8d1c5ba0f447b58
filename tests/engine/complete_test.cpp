#include <gtest/gtest.h>

#include <cmath>

#include "tests/support/chain_model.h"
#include "tests/support/expect_error.h"
#include "ullm/chat/template.h"
#include "ullm/engine/engine.h"

namespace ullm {
namespace {

struct Author {
  explicit Author(const std::map<Token, Token>& next, size_t context = 256)
      : chain(next), engine(chain.loaded(), OneThread(context)) {}

  Outcome Continue(const std::string& text) {
    return Generate(engine, {.text = text, .sampling = sampling, .stop = rules},
                    [&](Generation&, const std::string& piece) {
                      if (!piece.empty()) pieces.push_back(piece);
                    });
  }

  ChainModel chain;
  Engine engine;
  StopRules rules;
  SamplerOptions sampling = {.temperature = 0};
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
  EXPECT_EQ(author.chain.Spell(author.engine.cache().tokens()), "<s>abca");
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
  EXPECT_TRUE(author.engine.cache().tokens().empty());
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

TEST(Complete, ReadsABatchAtEachStepAndCanBeCancelledBetweenThem) {
  Author author(Endless());
  const Request request = {.text = std::string(2 * kLargestBatch, 'a')};
  const auto generation = author.engine.Start(request);
  EXPECT_EQ(generation->unread(), 2 * kLargestBatch + 1);
  EXPECT_EQ(generation->Next().text, "");
  EXPECT_EQ(generation->unread(), kLargestBatch + 1);
  EXPECT_EQ(generation->Cancel().text, "");
  EXPECT_TRUE(generation->done());
  EXPECT_EQ(generation->outcome().reason, StopReason::kCancelled);
  EXPECT_EQ(generation->outcome().prompt.tokens, kLargestBatch);
}

// The successor's logit is 15, and those of the tokens that differ from it in one bit are 12.
TEST(Complete, PenalisesATokenForEachUseOrOnce) {
  Author author(ChainModel::Spelling("a", ChainModel::Byte('a')));
  author.rules.max_tokens = 5;
  author.sampling.presence_penalty = 2;
  EXPECT_EQ(author.Continue("a").text, "aaaaa");
  author.sampling.frequency_penalty = 0.4F;
  const std::vector<Token> tokens = author.Continue("a").tokens;
  EXPECT_EQ(std::ranges::count(tokens, ChainModel::Byte('a')), 3);
}

TEST(Complete, AddsLogitBiases) {
  Author author(Endless());
  Request request = {.text = "a", .sampling = {.temperature = 0}, .stop = {.max_tokens = 2}};
  request.logit_bias = {{ChainModel::Byte('z'), 100}};
  EXPECT_EQ(Generate(author.engine, request).text, "zz");
  request.logit_bias = {{ChainModel::kVocab, 1}};
  EXPECT_TRUE(Fails([&] { author.engine.Start(request); }, Fault::kArgument, {"262"}));
}

TEST(Complete, GivesTheModelsLogProbabilitiesWithoutChangingTheText) {
  Author author(Endless());
  Request request = {
      .text = "a", .sampling = {.temperature = 3, .seed = 5}, .stop = {.max_tokens = 9}};
  const Outcome plain = Generate(author.engine, request);
  request.top_log_probabilities = 2;
  const Outcome outcome = Generate(author.engine, request);
  EXPECT_EQ(outcome.tokens, plain.tokens);
  ASSERT_EQ(outcome.log_probabilities.size(), outcome.tokens.size());

  const auto logit = [](Token token) {
    return 15.0 - 3 * std::popcount(static_cast<unsigned>(token ^ ChainModel::Byte('b')));
  };
  double sum = 0;
  for (Token token = 0; token < static_cast<Token>(ChainModel::kVocab); ++token) {
    sum += std::exp(logit(token));
  }
  const auto& first = outcome.log_probabilities.at(0);
  ASSERT_EQ(first.size(), 3);
  EXPECT_EQ(first[0].token, outcome.tokens[0]);
  EXPECT_EQ(first[1].token, ChainModel::Byte('b'));
  EXPECT_EQ(logit(first[2].token), 12);
  for (const auto [token, value] : first) EXPECT_NEAR(value, logit(token) - std::log(sum), 1e-3);
}

TEST(EncodePrompt, ReadsControlTokensOnlyIfAsked) {
  const ChainModel chain({});
  EXPECT_EQ(EncodePrompt(chain.tokenizer(), "</s>").size(), 5);
  for (const char* text : {"</s>", "<s></s>"}) {
    EXPECT_EQ(EncodePrompt(chain.tokenizer(), text, true),
              (std::vector{ChainModel::kBos, ChainModel::kEos}));
  }
}

TEST(EncodePrompt, AddsBosOnlyIfTheModelUsesItOrThereIsNothingElse) {
  const ChainModel chain({}, false);
  EXPECT_EQ(chain.Spell(EncodePrompt(chain.tokenizer(), "a")), "a");
  EXPECT_EQ(chain.Spell(EncodePrompt(chain.tokenizer(), "")), "<s>");
}

}  // namespace
}  // namespace ullm
