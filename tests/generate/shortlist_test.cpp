#include <gtest/gtest.h>

#include "ullm/generate/generation.h"
#include "ullm/model/random_checkpoint.h"

namespace ullm {
namespace {

// How many rows are listed, of at most about 768, if each token scores `step` less than the last.
size_t CountListed(float step) {
  constexpr size_t kWidth = 32;
  constexpr size_t kVocab = 4096;
  Writer matrices(ByteOrder::kLittle);  // Only the bias is not zero.
  matrices.AppendZeros(4 * kWidth + 2 * kWidth * kWidth);
  for (size_t token = 0; token < kVocab; ++token) matrices.Write(-step * static_cast<float>(token));
  matrices.AppendZeros(18 * kVocab);
  const std::vector<std::byte> tables = WriteAcceleration(kWidth, 768, matrices.bytes(), {});

  Checkpoint checkpoint = MakeRandomCheckpoint({{kWidth, 32, 1, 2, 2, 16, kVocab, 8}});
  checkpoint.acceleration = ReadAcceleration(tables, kWidth, kVocab);
  const Model model(std::move(checkpoint));
  Transformer transformer(model, {.threads = 1, .kv = {}});
  KvCache cache = transformer.NewCache();
  const std::vector<Token> text = {0};
  transformer.Eval(cache, text);
  Shortlist shortlist(transformer);
  shortlist.Estimate({0, 1});
  return shortlist.Choose(0, text).size();
}

TEST(Shortlist, IsShorterTheSurerTheModelIs) {
  EXPECT_EQ(CountListed(1.0F / 1024), 768 + 1);
  EXPECT_EQ(CountListed(1.0F / 32), 13 * 32 + 1);
  EXPECT_EQ(CountListed(1), 768 / 8 + 1);
}

}  // namespace
}  // namespace ullm
