#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "tests/support/expect_error.h"
#include "ullm/formats/gguf/model.h"
#include "ullm/formats/llama2c.h"

namespace ullm::gguf {
namespace {

using File = std::vector<std::byte>;

// The smallest llama2.c model there can be, with a chat model's vocabulary.
Checkpoint Smallest() {
  Writer writer(ByteOrder::kLittle);
  for (const int32_t count : {2, 1, 1, 1, 1, 6, 1}) writer.Write(count);
  for (int i = 0; i < 42; ++i) writer.Write(static_cast<float>(i));
  const auto file = std::make_shared<File>(std::move(writer).Release());
  Checkpoint checkpoint = ReadLlama2c({*file, file});
  Vocabulary& vocabulary = checkpoint.vocabulary;
  vocabulary.algorithm = Algorithm::kByteLevel;
  vocabulary.splitter = Splitter::kLlama3;
  vocabulary.pieces = {{"a"},
                       {"b"},
                       {"ab"},
                       {"<|end_of_text|>", 0, PieceKind::kControl},
                       {"<|eot_id|>", 0, PieceKind::kControl}};
  vocabulary.merges = {"a b"};
  vocabulary.eos = 4;
  return checkpoint;
}

File Written(const Checkpoint& checkpoint, ByteOrder order) {
  const Plan plan = PlanConversion(checkpoint, order);
  File file;
  Write(plan, [&](Bytes piece) { file.insert(file.end(), piece.begin(), piece.end()); });
  EXPECT_EQ(file.size(), SizeOf(plan));
  return file;
}

class GgufTest : public testing::TestWithParam<ByteOrder> {
 protected:
  // Writes over the number that lies `distance` bytes after `landmark`, and reads the result.
  template <class T>
  testing::AssertionResult IsRefusedWith(std::string_view landmark, size_t distance, T value,
                                         std::string_view words, Fault fault = Fault::kMalformed) {
    File damaged = file_;
    Store(&damaged.at(AsText(file_).find(landmark) + landmark.size() + distance), value,
          GetParam());
    return Fails([&] { ReadCheckpoint(std::array{Blob{damaged, nullptr}}); }, fault, {words});
  }

  File file_ = Written(Smallest(), GetParam());
};

INSTANTIATE_TEST_SUITE_P(, GgufTest, testing::Values(ByteOrder::kLittle, ByteOrder::kBig));

TEST_P(GgufTest, PiecesAndWeightsAreViewsIntoTheFile) {
  const Checkpoint checkpoint = ReadCheckpoint(std::array{Blob{file_, nullptr}});
  const std::string_view piece = checkpoint.vocabulary.pieces[2].text;
  EXPECT_EQ(piece, "ab");
  for (const std::byte* view : {AsBytes(piece).data(), checkpoint.layers[0][Role::kDown].data}) {
    EXPECT_TRUE(view >= &file_.front() && view <= &file_.back());
  }
  EXPECT_TRUE(checkpoint.tied());
}

TEST_P(GgufTest, EndsThatHaveNoKeyAreFoundByName) {
  const Vocabulary vocabulary = ReadVocabulary(Container(file_), nullptr);
  EXPECT_EQ(vocabulary.eos, 4);
  EXPECT_EQ(vocabulary.other_ends, std::vector<Token>{3});
  EXPECT_EQ(vocabulary.splitter, Splitter::kLlama3);
}

TEST_P(GgufTest, EveryTruncationIsRefusedUnlessItCutsOnlyPadding) {
  constexpr size_t kLastPadding = kDefaultAlignment - 2 * sizeof(float);
  const auto read_first = [&](size_t size) {
    ReadCheckpoint(std::array{Blob{Bytes(file_).first(size), nullptr}});
  };
  EXPECT_NO_THROW(read_first(file_.size() - kLastPadding));
  for (size_t size = 0; size < file_.size() - kLastPadding; ++size) {
    ASSERT_TRUE(Fails([&] { read_first(size); }, Fault::kMalformed, {"cut short"})) << size;
  }
}

TEST_P(GgufTest, CountsAreCheckedBeforeUse) {
  constexpr uint64_t kWraps = (uint64_t{1} << 32) + 1;  // To 1, in 32 bits.
  EXPECT_TRUE(IsRefusedWith("GGUF", 0, uint32_t{1}, "version 1", Fault::kUnsupported));
  EXPECT_TRUE(IsRefusedWith("GGUF", 4, kWraps, "4294967297 tensors"));
  EXPECT_TRUE(IsRefusedWith("GGUF", 12, kWraps, "4294967297 keys"));
  EXPECT_TRUE(IsRefusedWith("GGUF", 20, kWraps, "bytes in a name"));
  EXPECT_TRUE(IsRefusedWith("GGUF", 20, uint64_t{0}, "is empty"));
  EXPECT_TRUE(IsRefusedWith("ggml.tokens", 0, uint32_t{13}, "value type 13"));
  EXPECT_TRUE(IsRefusedWith("ggml.tokens", 4, uint32_t{9}, "nested", Fault::kUnsupported));
  EXPECT_TRUE(IsRefusedWith("ggml.tokens", 8, kWraps, "elements in an array"));
  EXPECT_TRUE(IsRefusedWith("ggml.tokens", 16, kWraps, "expected 4294967297 bytes"));
  EXPECT_TRUE(IsRefusedWith("token_type", 16, int32_t{7}, "token type 7"));
  EXPECT_TRUE(IsRefusedWith("block_count", 0, uint32_t{6}, "whole number"));
}

TEST_P(GgufTest, TensorRecordsAreCheckedBeforeUse) {
  EXPECT_TRUE(IsRefusedWith("attn_q.weight", 0, uint32_t{5}, "5 dimensions"));
  EXPECT_TRUE(IsRefusedWith("attn_q.weight", 4, ~uint64_t{0}, "values along"));
  EXPECT_TRUE(IsRefusedWith("attn_q.weight", 20, uint32_t{8}, "not whole Q8_0 blocks"));
  EXPECT_TRUE(IsRefusedWith("attn_q.weight", 20, uint32_t{99}, "type 99", Fault::kUnsupported));
  EXPECT_TRUE(IsRefusedWith("attn_q.weight", 24, uint64_t{4}, "no multiple of 32"));
  EXPECT_TRUE(IsRefusedWith("attn_q.weight", 24, ~uint64_t{31}, "overflows"));
}

}  // namespace
}  // namespace ullm::gguf
