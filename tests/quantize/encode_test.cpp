#include "ullm/tensor/encode.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "ullm/model/random_checkpoint.h"
#include "ullm/tensor/type.h"

namespace ullm {
namespace {

// The root mean square error of encoding and decoding.
double RoundTripError(const TypeInfo& info, const std::vector<float>& values, ByteOrder order) {
  std::vector<std::byte> blocks(StorageBytes(info.type, values.size()), std::byte{0xff});
  std::vector<float> decoded(values.size());
  EncoderOf(info.type)(values, order, blocks.data());
  info.decode(blocks.data(), order, decoded);
  double sum = 0;
  for (size_t i = 0; i < values.size(); ++i) sum += std::pow(decoded[i] - values[i], 2);
  return std::sqrt(sum / static_cast<double>(values.size()));
}

TEST(Search, DoesAsWellAsEvenSteps) {
  // n even steps over [-1, 1] leave an error of 2 / n / sqrt(12). The IQ4 levels suit a bell
  // better. Q3_K's eight are lopsided, with zero among them, which wastes half a step.
  const std::pair<std::string_view, double> steps[] = {
      {"iq4_nl", 15}, {"iq4_xs", 15}, {"q3_k", 7.5}, {"q4_k", 16}, {"q5_k", 32}, {"q6_k", 64}};
  Noise noise(1);
  std::vector<float> values(2048);
  for (float& value : values) value = noise.Between(-1, 1);
  for (const auto& [name, count] : steps) {
    for (const ByteOrder order : {ByteOrder::kLittle, ByteOrder::kBig}) {
      EXPECT_LT(RoundTripError(*FindType(name), values, order), 1.03 * 2 / count / std::sqrt(12))
          << name;
    }
  }
}

TEST(Search, KeepsConstantsOfAnySize) {
  for (const TypeInfo& info : AllTypes()) {
    if (GridOf(info.type) == nullptr) continue;
    for (const float value : {0.0F, 1e-30F, 0.75F, -3.0F, 65504.0F, -65504.0F}) {
      EXPECT_LE(RoundTripError(info, std::vector(256, value), kNativeOrder),
                std::abs(value) / 200 + 1e-7)
          << info.name << ' ' << value;
    }
  }
}

}  // namespace
}  // namespace ullm
