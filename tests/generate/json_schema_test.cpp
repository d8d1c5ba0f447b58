// tests/peers/test_json_schema.py checks random schemas against the jsonschema library.

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <random>

#include "tests/support/expect_error.h"
#include "tests/support/small_vocabulary.h"
#include "ullm/generate/json_schema/schema.h"

namespace ullm::json_schema_test {
namespace {

constexpr size_t kNoLimit = std::numeric_limits<size_t>::max();

JsonSchema Schema(std::string_view text) { return JsonSchema::Parse(AsBytes(text)); }

bool Matches(const JsonSchema& schema, std::string_view text) {
  Automaton automaton(*schema.grammar());
  const Automaton::State state = automaton.Next(Automaton::kStart, text);
  return state != Automaton::kDead && automaton.IsComplete(state);
}

void ExpectMatches(std::string_view schema, const Strings& valid, const Strings& invalid) {
  const JsonSchema compiled = Schema(schema);
  for (const auto& text : valid) EXPECT_TRUE(Matches(compiled, text)) << schema << text;
  for (const auto& text : invalid) EXPECT_FALSE(Matches(compiled, text)) << schema << text;
}

TEST(JsonSchema, Scalars) {
  ExpectMatches(R"({"type": ["boolean", "null"]})", {"true", " false", "null"}, {"0", "  true"});
  ExpectMatches(R"({"type": "integer"})", {"0", "-12", "999999999999999"},
                {"01", "-", "1.5", "1000000000000000"});
  ExpectMatches(R"({"type": "number"})", {"0.5", "-1e-07", "3E5"}, {".5", "1.", "1e", "1e999"});
  ExpectMatches(R"({"enum": ["a", "ab", 1, [2]], "type": ["string", "array"]})",
                {"\"a\"", "\"ab\"", "[2]"}, {"1", "\"b\""});
  ExpectMatches(R"({"const": "\u007f"})", {R"("\u007f")"}, {"\"\x7f\""});
}

TEST(JsonSchema, StringsCountCodePoints) {
  ExpectMatches(R"({"minLength": 2, "maxLength": 2})",
                {"\"ab\"", "\"é株\"", "\"🙂\\n\"", R"("\ud83d\ude42\u00E9")"},
                {"\"é\"", "\"abc\"", R"("\ud83d\ude42")", R"("\ud83da")", "\"a\n\"", R"("a\x")",
                 "\"a\xC0\x80\"", "\"a\xED\xA0\x80\"", "\"a\xF4\x90\x80\x80\"", "\"a\xC2\x9B\""});
}

TEST(JsonSchema, IntegerBoundsAreExact) {
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    const int min = static_cast<int>(random() % 1400) - 1100;
    const int max = min + static_cast<int>(random() % 1300);
    const JsonSchema schema = Schema(
        Format(R"({{"type": "integer", "minimum": {}, "exclusiveMaximum": {}}})", min, max + 1));
    Automaton automaton(*schema.grammar());
    for (int n = -1200; n < 1700; ++n) {
      const Automaton::State state = automaton.Next(Automaton::kStart, Format("{}", n));
      ASSERT_EQ(state != Automaton::kDead && automaton.IsComplete(state), n >= min && n <= max)
          << n << " in " << min << ", " << max;
    }
  }
}

TEST(JsonSchema, NumberBounds) {
  ExpectMatches(R"({"exclusiveMinimum": -0.25, "maximum": 10.1})",
                {"-0.249", "0", "0.0", "9.999999", "10", "10.1", "10.100"},
                {"-0.25", "-0.3", "-1", "10.11", "11", "1e2", "00.5"});
}

TEST(JsonSchema, Arrays) {
  ExpectMatches(R"({"items": {"const": 1}, "minItems": 2, "maxItems": 3})", {"[1, 1]", "[1, 1, 1]"},
                {"[]", "[1]", "[1, 1, 1, 1]", "[1, 1, ]", "[1,\n1]"});
  ExpectMatches(R"({"prefixItems": [{"const": 1}, {"const": 2}], "items": false})",
                {"[]", "[1]", "[1, 2]"}, {"[2]", "[1, 2, 2]"});
  ExpectMatches(R"({"maxItems": 0})", {"[]"}, {"[1]"});
}

TEST(JsonSchema, Objects) {
  ExpectMatches(R"({"properties": {"z": true, "y": true, "x": true}, "required": ["y"]})",
                {R"({"y": 1})", R"({"z": [], "y": {}})", R"({"y": 1, "x": 2})"},
                {"{}", R"({"z": 1})", R"({"y": 1, "z": 1})", R"({"y": 1, "w": 1})"});
  ExpectMatches(R"({"additionalProperties": {"type": "null"}})", {"{}", R"({"a": null, "": null})"},
                {R"({"a": 1})"});
}

TEST(JsonSchema, ReferencesMayRecurse) {
  ExpectMatches(R"({"$ref": "#/$defs/a~1b", "$defs": {"a/b": {"anyOf": [
                   {"$ref": "#"}, {"type": "null"}, {"items": {"$ref": "#/$defs/a~1b"}}]}}})",
                {"null", "[[], [null, [null]]]"}, {"[1]", "[[]"});
}

TEST(JsonSchema, RefusalsNameTheCause) {
  const auto refuses = [](std::string_view text, Fault fault, std::string_view words) {
    EXPECT_TRUE(Fails([&] { Schema(text); }, fault, {words})) << text;
  };
  refuses(R"({"properties": {"a": {"pattern": "x"}}})", Fault::kUnsupported,
          "'#/properties/a': the keyword 'pattern'");
  refuses(R"({"enum": ["a"], "minLength": 2})", Fault::kUnsupported, "'minLength' is not enforced");
  refuses(R"({"allOf": [true, true]})", Fault::kUnsupported, "'allOf'");
  refuses(R"({"$ref": "other.json"})", Fault::kUnsupported, "only local");
  refuses(R"({"$ref": "#/$defs/b"})", Fault::kMalformed, "'#/$defs/b'");
  refuses(R"({"type": "text"})", Fault::kMalformed, "'text'");
  refuses(R"({"minItems": -1})", Fault::kMalformed, "'minItems'");
  refuses("[]", Fault::kMalformed, "array");
  for (const char* text : {"false", R"({"$ref": "#"})", R"({"minLength": 2, "maxLength": 1})",
                           R"({"minItems": 4000000000})", R"({"minimum": 2, "maximum": 1})"}) {
    refuses(text, Fault::kUnsupported, "no value");
  }
}

class JsonConstraintTest : public testing::Test {
 protected:
  // Samples at random among the tokens that Allowed() lists, which must be those of Allows().
  std::string Walk(const JsonSchema& schema, size_t most_tokens) {
    const auto constraint = MakeJsonConstraint(schema, tokenizer_, most_tokens);
    std::string text;
    for (size_t count = 0; count < most_tokens && !constraint->Finished(); ++count) {
      const std::vector<Token> allowed = constraint->Allowed(vocabulary_.pieces.size());
      for (Token token = 0; token < std::ssize(vocabulary_.pieces); ++token) {
        EXPECT_EQ(std::ranges::count(allowed, token), constraint->Allows(token) ? 1 : 0);
      }
      const Token token = allowed.at(random_() % allowed.size());
      if (tokenizer_.IsEnd(token)) break;
      constraint->Accept(token);
      text += tokenizer_.Decode(token, false);
    }
    return text;
  }

  void Feed(Constraint& constraint, std::string_view text) const {
    for (const Token token : tokenizer_.Encode(text, false)) {
      ASSERT_TRUE(constraint.Allows(token)) << text;
      constraint.Accept(token);
    }
  }

  std::mt19937 random_{2};
  Vocabulary vocabulary_ = SmallSentencePiece({"na", "me", "name", "ag", "age", "es", "ages"});
  Tokenizer tokenizer_{vocabulary_};
  JsonSchema person_ = Schema(R"({"required": ["name", "ages"], "properties": {
      "name": {"type": "string"}, "ages": {"items": {"type": "integer"}, "minItems": 1}}})");
};

TEST_F(JsonConstraintTest, ClosesTheValueWithinAnyLimitThatHasRoomForIt) {
  const std::string shortest = R"({"name": "", "ages": [0]})";
  const size_t least = tokenizer_.Encode(shortest, false).size();
  ASSERT_LT(least, shortest.size());
  for (size_t limit = least; limit < least + 16; ++limit) {
    const std::string text = Walk(person_, limit);
    EXPECT_TRUE(Matches(person_, text)) << limit << ": " << text;
  }
  EXPECT_FALSE(Matches(person_, Walk(person_, least - 1)));
}

TEST_F(JsonConstraintTest, EndsOnlyWhenComplete) {
  const auto constraint = MakeJsonConstraint(Schema(R"({"minimum": 10})"), tokenizer_, kNoLimit);
  Feed(*constraint, "1");
  EXPECT_FALSE(constraint->Allows(vocabulary_.eos));
  Feed(*constraint, "0");
  EXPECT_TRUE(constraint->Allows(vocabulary_.eos));
  EXPECT_FALSE(constraint->Allows(vocabulary_.bos));
  EXPECT_FALSE(constraint->Finished());
}

TEST_F(JsonConstraintTest, GuessesTheTextThatIsForced) {
  const auto constraint = MakeJsonConstraint(person_, tokenizer_, kNoLimit);
  Feed(*constraint, "{");
  EXPECT_EQ(tokenizer_.Decode(constraint->Forced(20), false), R"("name": ")");
  EXPECT_EQ(tokenizer_.Decode(constraint->Forced(2), false), R"("name)");
  Feed(*constraint, R"("name": "a)");
  EXPECT_TRUE(constraint->Forced(20).empty());
  Feed(*constraint, R"(", "ages": [7]})");
  EXPECT_TRUE(constraint->Finished());
}

TEST_F(JsonConstraintTest, KeepsCountWhenItsCacheIsTrimmed) {
  const auto constraint =
      MakeJsonConstraint(Schema(R"({"items": {"maxLength": 2500}})"), tokenizer_, kNoLimit);
  Feed(*constraint, "[\"" + std::string(2500, 'x'));
  EXPECT_FALSE(constraint->Allows(tokenizer_.Find("x")));
  Feed(*constraint, "\"]");
  EXPECT_TRUE(constraint->Finished());
}

// If each level multiplied the work by four, the automaton would outgrow its limit by level ten.
TEST(JsonSchema, NestedAlternativesThatBeginAlikeTakeLinearTime) {
  constexpr int kDepth = 100;
  std::string levels = Format(R"("{}": {{"type": "null"}})", kDepth);
  std::string text = "null";
  for (int level = kDepth - 1; level >= 0; --level) {
    std::string objects = "false";
    for (int tag = 0; tag < 4; ++tag) {
      objects += Format(R"(, {{"required": ["next", "tag"], "properties": {{
          "next": {{"$ref": "#/$defs/{}"}}, "tag": {{"const": {}}}}}}})",
                        level + 1, tag);
    }
    levels += Format(R"(, "{}": {{"anyOf": [{}]}})", level, objects);
    text = Format(R"({{"next": {}, "tag": {}}})", text, level % 4);
  }
  ExpectMatches(Format(R"({{"$ref": "#/$defs/0", "$defs": {{{}}}}})", levels), {text},
                {text.substr(0, text.size() - 2) + "4}", text + "}"});
}

TEST_F(JsonConstraintTest, KeepsAlternativesApartWhereTheyShareAValue) {
  const JsonSchema schema = Schema(R"({"anyOf": [
      {"prefixItems": [{"$ref": "#"}, {"const": 1}], "items": false, "minItems": 2},
      {"prefixItems": [{"$ref": "#"}], "items": {"const": 2}, "minItems": 3},
      {"maxLength": 2500}]})");
  const std::string opening = std::string(40, '[') + '"' + std::string(2500, 'x') + '"';
  const auto constraint = MakeJsonConstraint(schema, tokenizer_, kNoLimit);
  Feed(*constraint, opening + ", 2");  // Long enough for the cache to be trimmed.
  EXPECT_FALSE(constraint->Allows(tokenizer_.Encode("]", false).at(0)));
  Feed(*constraint, ", 2]");
  for (int level = 1; level < 40; ++level) Feed(*constraint, ", 1]");
  EXPECT_TRUE(constraint->Finished());
}

}  // namespace
}  // namespace ullm::json_schema_test
