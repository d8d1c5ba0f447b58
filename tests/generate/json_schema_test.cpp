// tests/peers/test_json_schema.py checks random schemas against the jsonschema library.

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <random>

#include "tests/support/expect_error.h"
#include "tests/support/small_vocabulary.h"
#include "ullm/generate/constraint.h"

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
                {"-0.249", "0", "0.0", "9.999999", "10", "10.1", "10.100", "1e1", "-2.4e-1"},
                {"-0.25", "-0.3", "-1", "10.11", "11", "1e2", "00.5", "-2.5e-1"});
  ExpectMatches(
      R"({"minimum": 1, "exclusiveMinimum": true, "maximum": 2, "exclusiveMaximum": false})",
      {"1.00000000000001", "2"}, {"1", "1.0", "2.1"});
}

TEST(JsonSchema, BoundsHoldAtAnyScale) {
  ExpectMatches(R"({"type": "number", "exclusiveMinimum": 0})",
                {"3e-5", "3e-05", "0.00003", "1.5E+20", "1e-300", "7"},
                {"0", "0.0", "-3e-5", "1e309"});
  ExpectMatches(R"({"minimum": 1.5e-9, "exclusiveMaximum": 2e-9})", {"1.5e-9", "0.0000000019"},
                {"1.4e-9", "2e-9", "1.5e-8", "0"});
  ExpectMatches(R"({"minimum": 6e23, "maximum": 1e100})", {"6.02e23", "9.9e99", "1e100"},
                {"5.9e23", "1.1e100", "6"});
  ExpectMatches(R"({"minimum": 0.30000000000000004})", {"0.300000000000001"}, {"0.3"});
}

TEST(JsonSchema, MultiplesAreExact) {
  for (const int multiple : {1, 2, 7, 60, 1000}) {
    const JsonSchema schema =
        Schema(Format(R"({{"multipleOf": {}, "minimum": -1234, "maximum": 3001}})", multiple));
    Automaton automaton(*schema.grammar());
    for (int n = -1400; n < 3200; ++n) {
      const Automaton::State state = automaton.Next(Automaton::kStart, Format("{}", n));
      ASSERT_EQ(state != Automaton::kDead && automaton.IsComplete(state),
                n >= -1234 && n <= 3001 && n % multiple == 0)
          << n << " of " << multiple;
    }
  }
  ExpectMatches(R"({"allOf": [{"multipleOf": 4}, {"multipleOf": 6.0}]})", {"-12", "120000000000"},
                {"4", "6", "120000000001"});
}

// The texts go between quotes.
void ExpectStrings(std::string_view keywords, Strings valid, Strings invalid) {
  for (Strings* texts : {&valid, &invalid}) {
    for (std::string& text : *texts) text = Format("\"{}\"", text);
  }
  ExpectMatches(Format("{{{}}}", keywords), valid, invalid);
}

TEST(JsonSchema, Patterns) {
  ExpectStrings(R"("pattern": "b+c")", {"bc", "abbcd"}, {"", "cb"});
  ExpectStrings(R"("pattern": "^a|b$")", {"ax", "xb"}, {"xa", "bx"});
  ExpectStrings(R"("pattern": "^(?:ab?){2,3}?(?<n>c|)*$")", {"aa", "ababacc"}, {"a", "aaaa"});
  ExpectStrings(R"("pattern": "^[α-ω\\d-]\\x41\\u00e9[^a-z]{$")", {"βAé🙂{", "-Aé\\n{"},
                {"aAé1{", "1Aéa{"});
  ExpectStrings(R"("pattern": "^\"\\\\\\s.$")", {R"(\"\\\t株)"}, {"\"\\\t株", R"(\"\\ \n)"});
  // Python takes é for a word's character, and JavaScript does not.
  ExpectStrings(R"("pattern": "^\\w\\W[^\\w]$")", {"a--"}, {"é--", "aé-", "a-é"});
  ExpectStrings(R"("pattern": "^(?!\\.)(?!.*\\.\\.)(?=.*b)[a-z.]+$")", {"a.b"},
                {".b", "a..b", "a"});
}

TEST(JsonSchema, PatternsAndLengthsHoldTogether) {
  ExpectStrings(R"("pattern": "^[a-z]+(-[a-z]+)*$", "minLength": 3, "maxLength": 5)",
                {"abc", "abcde", "a-b-c"}, {"ab", "abcdef", "abcd-", "a-b-cd"});
  ExpectStrings(R"("allOf": [{"pattern": "a"}, {"pattern": "b"}], "maxLength": 2)", {"ab", "ba"},
                {"aa", "abb"});
  ExpectStrings(R"("format": "uri", "maxLength": 2083)", {"a://" + std::string(2079, 'b')},
                {"a://" + std::string(2080, 'b')});
}

TEST(JsonSchema, Formats) {
  ExpectStrings(R"("format": "date")", {"2024-02-29", "2000-02-29", "1999-12-31"},
                {"2023-02-29", "1900-02-29", "2024-04-31", "2024-13-01", "0000-01-01"});
  ExpectStrings(R"("format": "date-time")", {"2024-01-31T23:59:59Z", "2024-01-31T00:00:00.5-08:00"},
                {"2024-01-31T24:00:00Z", "2024-01-31T00:00:00", "2024-01-31"});
  ExpectStrings(R"("format": "duration")", {"P1Y2M", "PT1H30M", "P1DT5S", "P2W"},
                {"P", "PT", "P1H"});
  ExpectStrings(R"("format": "email")", {"a.b+c@d-e.org"}, {"a@b", "a..b@c.org", "a b@c.org"});
  ExpectStrings(R"("format": "hostname")", {"a", "xn--a.b-c.org"}, {"", "a-.b", "a..b", "a_b"});
  ExpectStrings(R"("format": "ipv4")", {"0.10.199.255"}, {"1.2.3", "1.2.3.256", "1.2.3.04"});
  ExpectStrings(R"("format": "ipv6")", {"::", "::1", "fe80::1:2", "1:2:3:4:5:6:7:8"},
                {"1::2::3", "1:2:3:4:5:6:7", "1:2:3:4::5:6:7:8"});
  ExpectStrings(R"("format": "uri")", {"https://a.org:80/b%20c?d=e#f", "mailto:a@b.org"},
                {"a.org", "https://a b", "https://a/%2"});
  ExpectStrings(R"("format": "uuid")", {"123e4567-e89b-12d3-a456-426614174000"}, {"123e4567"});
  ExpectStrings(R"("format": "password", "id": "x", "x-order": 1)", {"any text"}, {});
}

TEST(JsonSchema, KeywordsHoldBesideOtherSchemas) {
  ExpectMatches(
      R"({"$ref": "#/definitions/a", "maximum": 2, "definitions": {"a": {"type": "integer"}}})",
      {"2"}, {"3", "1.5"});
  ExpectMatches(R"({"anyOf": [{"type": "string"}, {"type": "null"}], "maxLength": 1})",
                {"\"a\"", "null"}, {"\"ab\"", "1"});
  ExpectMatches(R"({"enum": ["a", "bb", "cc", 1], "minLength": 2, "pattern": "b|a"})",
                {"\"bb\"", "1"}, {"\"a\"", "\"cc\""});
  ExpectMatches(R"({"allOf": [{"properties": {"a": {"type": "integer"}}, "required": ["a"]},
                              {"properties": {"b": {"const": 1}, "a": {"minimum": 5}}}]})",
                {R"({"a": 5})", R"({"a": 5, "b": 1})"}, {R"({"a": 4})", R"({"b": 1})"});
  ExpectMatches(R"({"allOf": [{"properties": {"a": true}, "additionalProperties": false},
                              {"properties": {"b": true}}]})",
                {R"({"a": 1})"}, {R"({"b": 1})"});
}

TEST(JsonSchema, OneOfExcludesTheOtherEntries) {
  ExpectMatches(R"({"discriminator": {"propertyName": "pet"}, "oneOf": [
      {"properties": {"pet": {"const": "cat"}, "n": true}}, {"properties": {"pet": {"const": "dog"}}}]})",
                {R"({"pet": "cat", "n": 1})", R"({"pet": "dog"})"}, {"{}", R"({"n": 1})"});
  ExpectMatches(
      R"({"properties": {"r": true, "w": true}, "oneOf": [{"required": ["r"]}, {"required": ["w"]}]})",
      {R"({"r": 1})", R"({"w": 1})"}, {"{}", R"({"r": 1, "w": 1})"});
  ExpectMatches(R"({"oneOf": [{"enum": [1, 2]}, {"enum": [2, 3]}, {"type": "string"}]})",
                {"1", "3", "\"a\""}, {"2"});
  ExpectStrings(R"("type": "string", "oneOf": [{"pattern": "a"}, {"pattern": "b"}])", {"a", "b"},
                {"ab", "c"});
  ExpectMatches(
      R"({"anyOf": [{"not": {}}, {"type": ["null", "string"], "not": {"type": "null"}}]})",
      {"\"a\""}, {"null", "1"});
}

TEST(JsonSchema, NamesAndCountsOfMembers) {
  ExpectMatches(R"({"propertyNames": {"maxLength": 1}, "minProperties": 1})", {R"({"a": 1})"},
                {"{}", R"({"ab": 1})"});
  ExpectMatches(R"({"patternProperties": {"^a": {"const": 1}, "b$": {"const": 2}},
                    "additionalProperties": {"const": 3}})",
                {R"({"ax": 1, "xb": 2, "x": 3})"}, {R"({"a": 3})", R"({"ab": 1})", R"({"x": 1})"});
  ExpectMatches(R"({"properties": {"a": true, "bb": true}, "propertyNames": {"maxLength": 1},
                    "patternProperties": {"a": {"const": 1}}})",
                {R"({"a": 1})"}, {R"({"a": 2})", R"({"bb": 1})"});
  ExpectMatches(
      R"({"properties": {"a": true, "b": true, "c": true}, "minProperties": 2, "maxProperties": 2})",
      {R"({"a": 1, "c": 1})", R"({"b": 1, "c": 1})"},
      {R"({"a": 1})", R"({"a": 1, "b": 1, "c": 1})"});
}

TEST(JsonSchema, OlderDrafts) {
  ExpectMatches(R"({"items": [{"const": 1}], "additionalItems": {"const": 2}})", {"[1, 2, 2]"},
                {"[2]", "[1, 1]"});
  ExpectMatches(
      R"({"extends": {"properties": {"a": {"type": "any", "required": true, "divisibleBy": 2}}}})",
      {R"({"a": 2})"}, {"{}", R"({"a": 1})"});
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
  refuses(R"({"properties": {"a": {"contains": true}}})", Fault::kUnsupported,
          "'#/properties/a': the keyword 'contains'");
  refuses(R"({"uniqueItems": true})", Fault::kUnsupported, "'uniqueItems'");
  refuses(R"({"multipleOf": 0.1})", Fault::kUnsupported, "'multipleOf'");
  refuses(R"({"minProperties": 2})", Fault::kUnsupported, "'minProperties'");
  refuses(R"({"oneOf": [{"type": "integer"}, {"type": "number"}]})", Fault::kUnsupported,
          "'#/oneOf/0': 'oneOf'");
  for (const char* pattern : {R"((a)\\1)", R"(\\bx)", R"(\\p{L})", "a(?=b)", "(?<!a)b", "(?i)a",
                              "(a", "a)", "[b-a]", "[a", "a{2,1}", "a{,2}", "a**", "[[:alpha:]]"}) {
    refuses(Format(R"({{"pattern": "{}"}})", pattern), Fault::kUnsupported, "the pattern");
  }
  refuses(R"({"pattern": "((a{999}){999}){999}"})", Fault::kUnsupported, "the pattern");
  refuses(R"({"pattern": "a.{30}$"})", Fault::kUnsupported, "too large");
  refuses(R"({"multipleOf": 1000003})", Fault::kUnsupported, "'multipleOf' is too large");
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
    const auto constraint = std::make_unique<Constraint>(schema.grammar(), tokenizer_, most_tokens);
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
  const auto constraint =
      std::make_unique<Constraint>(Schema(R"({"minimum": 10})").grammar(), tokenizer_, kNoLimit);
  Feed(*constraint, "1");
  EXPECT_FALSE(constraint->Allows(vocabulary_.eos));
  Feed(*constraint, "0");
  EXPECT_TRUE(constraint->Allows(vocabulary_.eos));
  EXPECT_FALSE(constraint->Allows(vocabulary_.bos));
  EXPECT_FALSE(constraint->Finished());
}

TEST_F(JsonConstraintTest, GuessesTheTextThatIsForced) {
  const auto constraint = std::make_unique<Constraint>(person_.grammar(), tokenizer_, kNoLimit);
  Feed(*constraint, "{");
  EXPECT_EQ(tokenizer_.Decode(constraint->Forced(20), false), R"("name": ")");
  EXPECT_EQ(tokenizer_.Decode(constraint->Forced(2), false), R"("name)");
  Feed(*constraint, R"("name": "a)");
  EXPECT_TRUE(constraint->Forced(20).empty());
  Feed(*constraint, R"(", "ages": [7]})");
  EXPECT_TRUE(constraint->Finished());
}

TEST_F(JsonConstraintTest, KeepsCountWhenItsCacheIsTrimmed) {
  const auto constraint = std::make_unique<Constraint>(
      Schema(R"({"items": {"maxLength": 2500}})").grammar(), tokenizer_, kNoLimit);
  Feed(*constraint, "[\"" + std::string(2500, 'x'));
  EXPECT_FALSE(constraint->Allows(tokenizer_.Find("x")));
  Feed(*constraint, "\"]");
  EXPECT_TRUE(constraint->Finished());
}

// If each level multiplied the work by four, the automaton would outgrow its limit by level ten.
TEST(JsonSchema, NestedAlternativesThatBeginAlikeTakeLinearTime) {
  constexpr int kDepth = 30;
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
  const auto constraint = std::make_unique<Constraint>(schema.grammar(), tokenizer_, kNoLimit);
  Feed(*constraint, opening + ", 2");  // Long enough for the cache to be trimmed.
  EXPECT_FALSE(constraint->Allows(tokenizer_.Encode("]", false).at(0)));
  Feed(*constraint, ", 2]");
  for (int level = 1; level < 40; ++level) Feed(*constraint, ", 1]");
  EXPECT_TRUE(constraint->Finished());
}

}  // namespace
}  // namespace ullm::json_schema_test
