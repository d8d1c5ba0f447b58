#include "ullm/generate/text_stream.h"

#include <gtest/gtest.h>

#include "tests/support/chain_model.h"

namespace ullm {
namespace {

// "thinking|text", from a token for each byte.
std::string Split(std::string_view bytes, const TextFormat& format) {
  const ChainModel chain({});
  TextStream stream(chain.tokenizer(), format, {.texts = {"STOP"}});
  for (const char byte : bytes) {
    if (stream.Push(ChainModel::Byte(byte))) break;
  }
  stream.Finish();
  const Delta all = stream.Take();
  return all.thinking + "|" + all.text;
}

TEST(TextStream, SetsThinkingApart) {
  const TextFormat thinks = {.may_think = true};
  EXPECT_EQ(Split("<think>a STOP</think>\n\nb\n<think>STOPc", thinks), "a STOP|b\n<think>");
  EXPECT_EQ(Split("\n<think>cut </thi", thinks), "cut </thi|");
  EXPECT_EQ(Split("\n<thin air", thinks), "|\n<thin air");
  EXPECT_EQ(Split("<thi", thinks), "|<thi");
  EXPECT_EQ(Split("a</think>b", {.may_think = true, .is_thinking = true}), "a|b");
  EXPECT_EQ(Split("<think>a</think>b", {}), "|<think>a</think>b");
}

TEST(TextStream, EndsAtAMarker) {
  EXPECT_EQ(Split("Yes<|im_end|> more", {.end_markers = {"<|im_end|>"}}), "|Yes");
}

}  // namespace
}  // namespace ullm
