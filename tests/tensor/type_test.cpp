#include "ullm/tensor/type.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <vector>

#include "ullm/tensor/encode.h"
#include "ullm/tensor/unpack.h"
namespace ullm {
namespace {

struct KnownAnswer {
  std::string_view name;
  size_t scale_at;
  size_t min_at;  // 0 if the type has none.
  double sum;
};

// Computed by llama.cpp's gguf-py, from the block that PatternBlock makes.
constexpr KnownAnswer kKnownAnswers[] = {
    {"Q4_0", 0, 0, -259},      {"Q4_1", 0, 2, 2123.5},    {"Q5_0", 0, 0, 56},
    {"Q5_1", 0, 2, 4082.5},    {"Q8_0", 0, 0, -4040},     {"Q2_K", 80, 82, 121565},
    {"Q3_K", 108, 0, 88572.5}, {"Q4_K", 0, 2, 3786420},   {"Q5_K", 0, 2, 8013724},
    {"Q6_K", 208, 0, 392210},  {"IQ4_NL", 0, 0, -3459.5}, {"IQ4_XS", 0, 0, -1045567}};

std::vector<std::byte> PatternBlock(const TypeInfo& info, const KnownAnswer& known) {
  std::vector<std::byte> block(info.block_bytes);
  for (size_t k = 0; k < block.size(); ++k) block[k] = static_cast<std::byte>(37 * k + 11);
  Store<uint16_t>(&block[known.scale_at], 0x3800, ByteOrder::kLittle);
  if (known.min_at != 0) Store<uint16_t>(&block[known.min_at], 0x3400, ByteOrder::kLittle);
  return block;
}

double WeightedSum(const TypeInfo& info, const std::vector<std::byte>& block, ByteOrder order) {
  std::vector<float> values(info.block_values);
  info.decode(block.data(), order, values);
  double sum = 0;
  for (size_t i = 0; i < values.size(); ++i) sum += static_cast<double>(i + 1) * values[i];
  return sum;
}

TEST(Decode, GivesTheKnownAnswersInBothOrders) {
  for (const KnownAnswer& known : kKnownAnswers) {
    const TypeInfo& info = *FindType(known.name);
    std::vector<std::byte> block = PatternBlock(info, known);
    EXPECT_EQ(WeightedSum(info, block, ByteOrder::kLittle), known.sum) << known.name;
    SwapBlocks(info.type, block);
    EXPECT_EQ(WeightedSum(info, block, ByteOrder::kBig), known.sum) << known.name;
    SwapBlocks(info.type, block);
    EXPECT_EQ(block, PatternBlock(info, known)) << known.name;
  }
}

TEST(Decode, Int8GroupsRunOnAcrossRows) {
  const std::array<int8_t, 6> levels = {1, 2, 3, 4, 5, -6};
  const std::array<float, 3> scales = {1, 10, 100};
  const Matrix matrix = {TensorType::kInt8,
                         kNativeOrder,
                         std::as_bytes(std::span(levels)).data(),
                         2,
                         3,
                         std::as_bytes(std::span(scales)).data(),
                         2};
  std::array<float, 3> row{};
  DecodeRow(matrix, 1, row);
  EXPECT_EQ(row, (std::array<float, 3>{40, 500, -600}));
  EXPECT_EQ(StorageBytes(matrix), 18U);
}

TEST(Encode, StaysWithinEachTypesErrorBudget) {
  // The largest error for values in [-1, 1]: half a step, or a whole one where a level is missing.
  const std::pair<std::string_view, double> budgets[] = {
      {"f32", 0},          {"f16", 1.0 / 4096}, {"q8_0", 0.5 / 127 + 5e-4}, {"q4_0", 1.0 / 8},
      {"q4_1", 1.02 / 15}, {"q5_0", 1.0 / 16},  {"q5_1", 1.04 / 31}};
  std::mt19937 random(1);
  std::vector<float> values(1024);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  for (const auto& [name, budget] : budgets) {
    for (const ByteOrder order : {ByteOrder::kLittle, ByteOrder::kBig}) {
      const TypeInfo& info = *FindType(name);
      std::vector<std::byte> blocks(StorageBytes(info.type, values.size()));
      std::vector<float> decoded(values.size());
      EncoderOf(info.type)(values, order, blocks.data());
      info.decode(blocks.data(), order, decoded);
      for (size_t i = 0; i < values.size(); ++i) ASSERT_NEAR(decoded[i], values[i], budget) << name;
    }
  }
}

TEST(Half, MatchesItsDefinitionAndRoundTrips) {
  for (uint16_t bits = 0; bits < 0x7c00; ++bits) {
    const int exponent = bits >> 10;
    const int fraction = bits & 0x3ff;
    const double value =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    ASSERT_EQ(WidenHalf(bits), value);
    ASSERT_EQ(FloatToHalf(static_cast<float>(-value)), bits | 0x8000);
  }
  EXPECT_TRUE(std::isinf(WidenHalf(0x7c00)));
  EXPECT_TRUE(std::isnan(WidenHalf(FloatToHalf(NAN))));
}

TEST(Half, RoundsTiesToEven) {
  EXPECT_EQ(FloatToHalf(1 + 0x1p-11F), 0x3c00);
  EXPECT_EQ(FloatToHalf(1 + 0x3p-11F), 0x3c02);
  EXPECT_EQ(FloatToHalf(0x1p-25F), 0);
  EXPECT_EQ(FloatToHalf(0x1.1p-25F), 1);
  EXPECT_EQ(FloatToHalf(65519), 0x7bff);
  EXPECT_EQ(FloatToHalf(65520), 0x7c00);
}

}  // namespace
}  // namespace ullm
