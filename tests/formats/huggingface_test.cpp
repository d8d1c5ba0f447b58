#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "tests/support/expect_error.h"
#include "ullm/base/bytes.h"
#include "ullm/formats/huggingface/folder.h"

namespace ullm::huggingface {
namespace {

// A file of one tensor, with 16 bytes of data.
testing::AssertionResult RefusesTensor(std::string_view type, std::string_view shape,
                                       std::string_view offsets, std::string_view words,
                                       Fault fault = Fault::kMalformed) {
  const std::string header = Format(
      R"({{"t": {{"dtype": "{}", "shape": {}, "data_offsets": {}}}}})", type, shape, offsets);
  Writer writer(ByteOrder::kLittle);
  writer.Write<uint64_t>(header.size());
  writer.Append(AsBytes(header));
  writer.AppendZeros(16);
  return Fails([&] { ReadSafetensors(writer.bytes()); }, fault, {words});
}

TEST(SafetensorsTest, EntriesAreCheckedBeforeUse) {
  EXPECT_TRUE(RefusesTensor("F8_E4M3", "[16]", "[0, 16]", "F8_E4M3", Fault::kUnsupported));
  EXPECT_TRUE(RefusesTensor("F32", "[3]", "[0, 16]", "has 16 bytes, but its shape needs 12"));
  EXPECT_TRUE(RefusesTensor("F32", "[-4]", "[0, 16]", "impossible shape"));
  EXPECT_TRUE(RefusesTensor("F32", "[4294967296, 4294967296]", "[0, 0]", "overflows"));
  EXPECT_TRUE(RefusesTensor("F32", "[4]", "[16, 0]", "impossible data_offsets"));
  EXPECT_TRUE(RefusesTensor("F32", "[4]", "[0]", "impossible data_offsets"));
  EXPECT_TRUE(RefusesTensor("F32", "[4]", "[4294967296, 4294967312]", "cut short"));
}

TEST(FolderTest, ShardsAreListedOnceAndStayInside) {
  const auto names = [](const json::Value& shard) {
    return ShardNames({{"weight_map", {{"a", "z"}, {"b", shard}, {"c", "z"}}}});
  };
  EXPECT_EQ(names("y"), (std::vector<std::string>{"y", "z"}));
  for (const json::Value& shard :
       json::Value{"/y", "../y", "..", "", std::string("..\0y", 4), "y\u009B2J", 7}) {
    EXPECT_TRUE(Fails([&] { names(shard); }, Fault::kMalformed, {"not a file in the model's"}));
  }
}

TEST(ConfigTest, DefaultsAreThoseOfTransformers) {
  const Checkpoint checkpoint = ReadConfig({{"model_type", "llama"},
                                            {"hidden_size", 64},
                                            {"intermediate_size", 96},
                                            {"num_hidden_layers", 1},
                                            {"num_attention_heads", 4},
                                            {"vocab_size", 10}})
                                    .checkpoint;
  EXPECT_EQ(checkpoint.shape.kv_heads, 4U);
  EXPECT_EQ(checkpoint.shape.context, 2048U);
  EXPECT_EQ(checkpoint.norm_epsilon, 1e-6F);
  EXPECT_EQ(checkpoint.rope.base, 10000);
}

}  // namespace
}  // namespace ullm::huggingface
