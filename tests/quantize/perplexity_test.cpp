#include "ullm/quantize/perplexity.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "tests/support/chain_model.h"
#include "tests/support/expect_error.h"
#include "ullm/model/random_checkpoint.h"

namespace ullm {
namespace {

// What the chain model pays for `actual` where it expected `expected`.
double ChainLoss(Token expected, Token actual) {
  const auto logit = [&](Token token) {
    return -2.0 * ChainModel::kGain * std::popcount(static_cast<uint32_t>(token ^ expected));
  };
  double sum = 0;
  for (Token token = 0; token < static_cast<Token>(ChainModel::kVocab); ++token) {
    sum += std::exp(logit(token));
  }
  return std::log(sum) - logit(actual);
}

TEST(Perplexity, ScoresTheSecondHalfOfEachWholeChunk) {
  std::map<Token, Token> next;
  for (Token token = 0; token < 200; ++token) next[token] = token + 1;
  const ChainModel chain(next);
  std::vector<Token> tokens(310);
  for (Token i = 0; i < 310; ++i) tokens[i] = 3 + (i + i * i / 97) % 190;

  for (const size_t size : {3, 8, 151}) {
    double sum = 0;
    size_t count = 0;
    for (size_t at = 0; at < tokens.size() / size * size; ++at) {
      if (at % size <= size / 2) continue;
      sum += ChainLoss(tokens[at - 1] + 1, tokens[at]);
      ++count;
    }
    Transformer transformer(chain.model(), OneThread(size));
    const Perplexity result = MeasurePerplexity(transformer, tokens);
    EXPECT_EQ(result.chunks, tokens.size() / size);
    EXPECT_EQ(result.scored_tokens, count);
    EXPECT_NEAR(std::log(result.value), sum / static_cast<double>(count), 1e-3);
  }
}

TEST(Perplexity, BosReplacesTheFirstTokenOnlyIfTheModelUsesOne) {
  for (const bool add_bos : {true, false}) {
    Checkpoint checkpoint = MakeRandomCheckpoint({.shape = {8, 8, 1, 2, 1, 4, 16, 4}});
    checkpoint.vocabulary.bos = 1;
    checkpoint.vocabulary.add_bos = add_bos;
    const Model model(std::move(checkpoint));
    Transformer transformer(model, OneThread(4));
    const auto after = [&](Token first) {
      return MeasurePerplexity(transformer, std::vector<Token>{first, 3, 4, 5}).value;
    };
    EXPECT_EQ(after(9) == after(1), add_bos);
  }
}

TEST(Perplexity, RefusesLessThanAChunk) {
  const ChainModel chain({});
  Transformer transformer(chain.model(), OneThread(16));
  EXPECT_TRUE(Fails([&] { MeasurePerplexity(transformer, std::vector<Token>(15, 3)); },
                    Fault::kMalformed, {"15", "16"}));
}

}  // namespace
}  // namespace ullm
