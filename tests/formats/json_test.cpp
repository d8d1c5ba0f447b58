#include "ullm/base/json.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "tests/support/expect_error.h"

namespace ullm::json {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Value Parsed(std::string_view text, const Options& options = {}) {
  return Parse(AsBytes(text), options);
}

TEST(Json, ReadsEachKind) {
  const Value json = Parsed(R"({"b": true, "i": -3, "x": 1e-05, "s": "\u00e9", "a": [{}, []]})");
  EXPECT_EQ(FindBoolean(json, "b"), true);
  EXPECT_EQ(FindInteger(json, "i"), -3);
  EXPECT_EQ(FindNumber(json, "i"), -3.0);
  EXPECT_EQ(FindNumber(json, "x"), 1e-5);
  EXPECT_EQ(FindString(json, "s"), "\xC3\xA9");
  EXPECT_EQ(Dump(FindArray(json, "a")), "[{},[]]");
  EXPECT_TRUE(Member(Member(json, "absent"), "deeper").is_null());
  EXPECT_EQ(FindInteger(json, "absent"), std::nullopt);
  EXPECT_TRUE(Fails([&] { FindInteger(json, "x"); }, Fault::kMalformed, {"'x'", "whole number"}));
  EXPECT_TRUE(Fails([&] { FindObject(json, "a"); }, Fault::kMalformed, {"'a'", "an object"}));
}

TEST(Json, AWholeNumberMayHaveAPointButMustFit) {
  EXPECT_EQ(AsInteger(Parsed("576.0")), 576);
  for (const char* text : {"576.5", "1e300", "18446744073709551615", "true"}) {
    EXPECT_EQ(AsInteger(Parsed(text)), std::nullopt) << text;
  }
}

TEST(Json, ReadsPythonsNonFiniteNumbersOnlyIfAsked) {
  constexpr std::string_view kText = R"({"s":"\"NaN","a":[1.5,NaN,2.5,-Infinity],"x":Infinity})";
  const Value json = Parsed(kText, {.allow_nan = true});
  EXPECT_EQ(Dump(json), R"({"s":"\"NaN","a":[1.5,null,2.5,null],"x":null})");
  EXPECT_TRUE(std::isnan(json.at("a").at(1).get<double>()));
  EXPECT_EQ(json.at("a").at(3).get<double>(), -kInfinity);
  EXPECT_TRUE(Fails([&] { FindNumber(json, "x"); }, Fault::kMalformed, {"'x'", "inf"}));
  EXPECT_TRUE(Fails([&] { Parsed(kText); }, Fault::kMalformed, {"not valid JSON"}));
}

TEST(Json, ReadsUtf16AndAByteOrderMark) {
  using namespace std::string_view_literals;
  for (const auto text : {"\xEF\xBB\xBF[7]"sv, "\xFF\xFE[\0007\0]\0"sv, "\xFE\xFF\0[\0007\0]"sv}) {
    EXPECT_EQ(Dump(Parsed(text)), "[7]");
  }
  EXPECT_TRUE(Fails([] { Parsed("[7]\0more"sv); }, Fault::kMalformed, {"NUL"}));
}

TEST(Json, WritesOnlyValidJsonWithoutControlCharacters) {
  const Value json = {{"s", "\"\\\n\x1b\x7F\u009B\xFF"}, {"n", {0.5, kInfinity}}};
  EXPECT_EQ(Dump(json), R"({"s":"\"\\\n\u001b\u007f\u009b)"
                        "\xEF\xBF\xBD"
                        R"(","n":[0.5,null]})");
  EXPECT_EQ(Dump(json.at("n"), 2), "[\n  0.5,\n  null\n]");
}

TEST(Json, SaysWhatIsWrong) {
  EXPECT_TRUE(Fails([] { Parsed("{\n\"a\": 1,\n}"); }, Fault::kMalformed, {"line 3"}));
  EXPECT_TRUE(Fails([] { Parsed("{\"a\": [1"); }, Fault::kMalformed, {"cut short"}));
  EXPECT_TRUE(Fails([] { Parsed(""); }, Fault::kMalformed, {"empty"}));
  EXPECT_TRUE(Fails([] { Parsed("[1e999]"); }, Fault::kMalformed, {"line 1"}));
  EXPECT_TRUE(Fails([] { Parsed(R"({"a": 1, "a": 1})"); }, Fault::kMalformed, {"'a'", "repeated"}));
}

TEST(Json, KeepsToItsLimits) {
  constexpr Options kLimits = {.max_bytes = 20, .max_values = 5, .max_depth = 3};
  const auto refuses = [&](std::string_view text, const char* words) {
    return Fails([&] { Parsed(text, kLimits); }, Fault::kUnsupported, {words});
  };
  EXPECT_EQ(Dump(Parsed("[[[1,2]]]", kLimits)), "[[[1,2]]]");
  EXPECT_TRUE(refuses("[[[[]]]]", "deeper"));
  EXPECT_TRUE(refuses("[1,2,3,4,5]", "values"));
  EXPECT_TRUE(refuses(std::string(21, ' '), "bytes"));
}

TEST(Json, TakenEntriesLeaveTheTreeAndDoNotCount) {
  std::string taken;
  const auto take = [&](const Path& path, const Value& entry) {
    if (path[1] == "kept") return false;
    taken += Format("{}.{}.{}={} ", path[0], path[1], path[2], Dump(entry));
    return true;
  };
  constexpr std::string_view kText = R"({"m":{"o":{"a":1,"b":2},"l":[[3,4],[5,6]],"kept":[7]}})";
  EXPECT_EQ(Dump(Parse(AsBytes(kText), {.max_values = 6}, take)),
            R"({"m":{"o":{},"l":[],"kept":[7]}})");
  EXPECT_EQ(taken, "m.o.a=1 m.o.b=2 m.l.=[3,4] m.l.=[5,6] ");
}

TEST(Json, AStretchIsLimitedButNotTheirSum) {
  const std::string gap(json::kMaxStretch / 2, ' ');
  EXPECT_EQ(Dump(Parsed("{\"a\":" + gap + "[1," + gap + "2]}")), R"({"a":[1,2]})");
  EXPECT_TRUE(Fails([&] { Parsed("[" + gap + "true," + gap + "2]"); }, Fault::kUnsupported,
                    {"gap", "2.1 MB"}));
}

}  // namespace
}  // namespace ullm::json
