#include <gtest/gtest.h>

#include <limits>

#include "tests/support/expect_error.h"
#include "ullm/formats/checks.h"

namespace ullm {
namespace {

constexpr ClaimedShape kLlama405B = {16384, 53248, 126, 128, 8, {}, 128256, 131072};

testing::AssertionResult IsRefused(const ClaimedShape& claim, std::string_view words) {
  return Fails([&] { ValidShape(claim); }, Fault::kMalformed, {words});
}

TEST(ValidateTest, TheLimitsSitAboveRealModels) {
  const Shape shape = ValidShape(kLlama405B);
  EXPECT_EQ(shape.head_size, 128U);
  EXPECT_EQ(shape.kv_width(), 1024U);
}

TEST(ValidateTest, NoCountWrapsIn32Bits) {
  for (const auto count : {&ClaimedShape::dim, &ClaimedShape::hidden, &ClaimedShape::layers,
                           &ClaimedShape::heads, &ClaimedShape::vocab, &ClaimedShape::context}) {
    for (const int64_t value : {int64_t{0}, int64_t{-1}, (int64_t{1} << 32) + kLlama405B.*count}) {
      ClaimedShape claim = kLlama405B;
      claim.*count = value;
      EXPECT_TRUE(IsRefused(claim, Format("is {}, but must be", value)));
    }
  }
}

TEST(ValidateTest, HeadsMustFit) {
  EXPECT_TRUE(IsRefused({64, 8, 1, 5, 5, {}, 8, 8}, "width, 64, does not divide"));
  EXPECT_TRUE(IsRefused({64, 8, 1, 4, 8, {}, 8, 8}, "head count, 4, does not divide"));
  EXPECT_TRUE(IsRefused({66, 8, 1, 2, 2, {}, 8, 8}, "33, is odd"));
  EXPECT_TRUE(IsRefused({64, 8, 1, 1024, 1, 1024, 8, 8}, "query width"));
  EXPECT_EQ(ValidShape({64, 8, 1, 5, {}, 16, 8, 8}).kv_width(), 80U);
}

TEST(ValidateTest, ConstantsAreFiniteAndPositive) {
  using Limits = std::numeric_limits<double>;
  for (const auto valid : {ValidEpsilon, ValidRopeBase, ValidRopeFactor}) {
    EXPECT_EQ(valid(1), 1);
    for (const double value : {0.0, -1.0, 1e-300, 1e300, Limits::infinity(), Limits::quiet_NaN()}) {
      EXPECT_TRUE(Fails([&] { valid(value); }, Fault::kMalformed, {"must be from"}));
    }
  }
}

TEST(WrongFileTest, NamesRarerFilesToo) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"\xEF\xBB\xBF <HTML>", "HTML"}, {"\x80\x02\x8a\x0al", "PyTorch"}, {"tjgg", "before GGUF"}};
  for (const auto& one : cases) {
    EXPECT_TRUE(
        Fails([&] { RefuseWrongFile(AsBytes(one.first)); }, Fault::kMalformed, {one.second}));
  }
  EXPECT_NO_THROW(RefuseWrongFile(AsBytes(R"({"chat_template": "<html>"})")));
}

}  // namespace
}  // namespace ullm
