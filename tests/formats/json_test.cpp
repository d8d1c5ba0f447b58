#include "ullm/formats/json/json.h"

#include <gtest/gtest.h>

#include <limits>

#include "tests/support/expect_error.h"
#include "ullm/formats/json/input.h"

namespace ullm {
namespace {

Json Parsed(std::string_view text) { return ParseJson(AsBytes(text)); }

TEST(JsonTest, ReadsEachKind) {
  const Json json = Parsed(R"({"b": true, "i": -3, "x": 1e-05, "s": "\u00e9", "a": [{}, []]})");
  EXPECT_EQ(json.FindBoolean("b"), true);
  EXPECT_EQ(json.FindInteger("i"), -3);
  EXPECT_EQ(json.FindNumber("i"), -3.0);
  EXPECT_EQ(json.FindNumber("x"), 1e-5);
  EXPECT_EQ(json.FindString("s"), "\xC3\xA9");
  EXPECT_EQ(json["a"].Dump(), "[{}, []]");
  EXPECT_TRUE(json["absent"]["deeper"].is_null());
  EXPECT_EQ(json.FindInteger("absent"), std::nullopt);
  EXPECT_TRUE(Fails([&] { json.FindInteger("x"); }, Fault::kMalformed, {"'x'", "whole number"}));
}

TEST(JsonTest, AnIntegerPastInt64DoesNotWrap) {
  EXPECT_EQ(Parsed("18446744073709551615").integer(), std::nullopt);
}

TEST(JsonTest, ReadsUtf16AndAByteOrderMark) {
  using namespace std::string_view_literals;
  for (const auto text : {"\xEF\xBB\xBF[7]"sv, "\xFF\xFE[\0007\0]\0"sv, "\xFE\xFF\0[\0007\0]"sv}) {
    EXPECT_EQ(Parsed(text).Dump(), "[7]");
  }
}

TEST(JsonTest, WritesOnlyValidJson) {
  const Json json = Json::Object{{"s", "\"\\\n\x1b\xFF"},
                                 {"n", Json::Array{0.5, std::numeric_limits<double>::infinity()}}};
  EXPECT_EQ(json.Dump(), R"({"s": "\"\\\n\u001b)"
                         "\xEF\xBF\xBD"
                         R"(", "n": [0.5, null]})");
  EXPECT_EQ(json["n"].Dump(2), "[\n  0.5,\n  null\n]");
}

TEST(JsonTest, SaysWhatIsWrong) {
  EXPECT_TRUE(Fails([] { Parsed("{\n\"a\": 1,\n}"); }, Fault::kMalformed, {"line 3"}));
  EXPECT_TRUE(Fails([] { Parsed("{\"a\": [1"); }, Fault::kMalformed, {"cut short"}));
  EXPECT_TRUE(Fails([] { Parsed(""); }, Fault::kMalformed, {"empty"}));
  EXPECT_TRUE(Fails([] { Parsed("[1e999]"); }, Fault::kMalformed, {"line 1"}));
  EXPECT_TRUE(Fails([] { Parsed(R"({"a": 1, "a": 1})"); }, Fault::kMalformed, {"'a'", "repeated"}));
}

TEST(JsonTest, KeepsToItsLimits) {
  const auto nested = [](size_t depth) { return std::string(depth, '[').append(depth, ']'); };
  EXPECT_EQ(Parsed(nested(kMaxJsonDepth)).Dump(), nested(kMaxJsonDepth));
  EXPECT_TRUE(Fails([&] { Parsed(nested(kMaxJsonDepth + 1)); }, Fault::kUnsupported, {"deeper"}));
  EXPECT_TRUE(
      Fails([] { Parsed(std::string(kMaxJsonBytes + 1, ' ')); }, Fault::kUnsupported, {"bytes"}));
  std::string many = "[";
  for (size_t i = 0; i < kMaxJsonValues; ++i) many += "[],";
  EXPECT_TRUE(Fails([&] { Parsed(many + "[]]"); }, Fault::kUnsupported, {"values"}));
}

TEST(JsonTest, AStretchIsLimitedButNotTheirSum) {
  const std::string gap(kMaxJsonStretch / 2, ' ');
  EXPECT_EQ(Parsed("{\"a\":" + gap + "[1," + gap + "2]}").Dump(), R"({"a": [1, 2]})");
  EXPECT_TRUE(Fails([&] { Parsed("[" + gap + "true," + gap + "2]"); }, Fault::kUnsupported,
                    {"gap", "2.1 MB"}));
}

}  // namespace
}  // namespace ullm
