#include <gtest/gtest.h>

#include "tests/support/small_vocabulary.h"
#include "ullm/model/random_checkpoint.h"
#include "ullm/quantize/calibration.h"

namespace ullm {
namespace {

// Eight bits would round away what Qwen 2's large key biases leave of a key.
TEST(GenerateCalibrationText, UsesTheKvTypeThatTheModelRunsWith) {
  Vocabulary vocabulary = SmallSentencePiece();
  Checkpoint checkpoint =
      MakeRandomCheckpoint({.shape = {32, 32, 2, 2, 2, 16, vocabulary.pieces.size(), 128},
                            .type = TensorType::kQ8_0,
                            .optional = kOptionalRoles});
  checkpoint.vocabulary = std::move(vocabulary);
  const LoadedModel loaded(std::move(checkpoint));
  const auto text = [&](std::optional<KvType> kv) {
    return GenerateCalibrationText(loaded, {.threads = 1, .kv = kv}, 256, {});
  };
  EXPECT_EQ(text(std::nullopt), text(KvType::kF32));
  EXPECT_NE(text(std::nullopt), text(KvType::kQ8));
}

}  // namespace
}  // namespace ullm
