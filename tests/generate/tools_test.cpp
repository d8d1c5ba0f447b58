// The spellings of calls here are those that the models' own chat templates write.

#include "ullm/generate/tools.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>

#include "tests/support/expect_error.h"
#include "tests/support/small_vocabulary.h"
#include "ullm/generate/text_stream.h"

namespace ullm::tools_test {
namespace {

constexpr std::string_view kTools = R"([
  {"type": "function", "function": {"name": "weather", "parameters": {"required": ["city"], "properties": {
      "city": {"type": "string", "maxLength": 9}, "unit": {"enum": ["C", "F", null]},
      "hourly": {"type": "boolean"}, "more days": {"items": {"minimum": 0}}, "extra": true}}}},
  {"type": "function", "function": {"name": "time"}}])";

constexpr std::string_view kHermes = "<tool_call>";
constexpr std::string_view kLlama = R"("parameters": )";
constexpr std::string_view kMistral = "[TOOL_CALLS] [";
constexpr std::string_view kLfm = "<|tool_call_start|>";

constexpr std::string_view kTime =
    "<tool_call>\n{\"name\": \"time\", \"arguments\": {}}\n</tool_call>";

json::Value Json(std::string_view text) { return json::Parse(AsBytes(text)); }

struct Reply {
  bool is_allowed = true;
  std::string thinking;
  std::string text;
  std::vector<ToolCall> calls;
  std::string listed;  // Each call's name and arguments.
};

// The parameter says whether the markers are control tokens, or are spelt in ordinary ones.
class ToolsTest : public testing::TestWithParam<bool> {
 protected:
  static Vocabulary MakeVocabulary() {
    Vocabulary vocabulary =
        SmallSentencePiece({"\":", "\",", "{\"", "}}", "')", "na", "me", "name"});
    for (const char* name : {"<tool_call>", "</tool_call>", "[TOOL_CALLS]", "<|python_tag|>",
                             "<|tool_call_start|>", "<|tool_call_end|>", "<think>", "</think>"}) {
      if (GetParam()) AddPiece(vocabulary, name, PieceKind::kControl);
    }
    vocabulary.add_space_prefix = false;
    return vocabulary;
  }

  void Choose(std::string_view choice, bool parallel = true) {
    tools_ = Tools::Read(Json(kTools), Json(choice), parallel);
  }

  ReplyForm Form(std::string_view sign) const {
    return {tools_, *CallSyntax::Find(sign), schema_, format_.may_think, format_.is_thinking};
  }

  // Runs a generation's loop on the tokens that `pick` gives.
  Reply Follow(std::string_view sign, size_t most, const std::function<Token(Constraint&)>& pick) {
    const auto constraint = MakeCallConstraint(Form(sign), tokenizer_, most);
    TextStream stream(tokenizer_, format_, stop_, CallReader(Form(sign), "salt"));
    Reply reply;
    const auto take = [&] {
      const Delta delta = stream.Take();
      reply.thinking += delta.thinking;
      reply.text += delta.text;
      for (const ToolCallDelta& piece : delta.calls) {
        if (!piece.id.empty()) reply.calls.push_back({piece.id, piece.name, ""});
        EXPECT_EQ(piece.name.empty(), piece.id.empty());
        EXPECT_EQ(piece.index + 1, reply.calls.size());
        reply.calls.back().arguments += piece.arguments;
      }
    };
    for (size_t count = 0; count < most; ++count, take()) {
      const Token token = pick(*constraint);
      reply.is_allowed = constraint->Allows(token);
      if (!reply.is_allowed || tokenizer_.IsEnd(token) || stream.Push(token)) break;
      constraint->Accept(token);
    }
    stream.Finish();
    take();
    for (const ToolCall& call : reply.calls) reply.listed += call.name + call.arguments;
    return reply;
  }

  Reply Write(std::string_view sign, std::string_view text) {
    std::vector<Token> tokens = tokenizer_.EncodeSpecial(text);
    tokens.push_back(vocabulary_.eos);
    return Follow(sign, 1000, [&, i = 0](Constraint&) mutable { return tokens.at(i++); });
  }

  void ExpectReply(std::string_view sign, std::string_view written, std::string_view text,
                   std::string_view calls) {
    const Reply reply = Write(sign, written);
    EXPECT_TRUE(reply.is_allowed) << written;
    EXPECT_EQ(reply.text, text);
    EXPECT_EQ(reply.listed, calls);
  }

  Vocabulary vocabulary_ = MakeVocabulary();
  Tokenizer tokenizer_{vocabulary_};
  Tools tools_ = Tools::Read(Json(kTools), nullptr, true);
  std::optional<JsonSchema> schema_;
  TextFormat format_;
  StopRules stop_;
};

INSTANTIATE_TEST_SUITE_P(Markers, ToolsTest, testing::Bool());

TEST_P(ToolsTest, ReadsEachWayOfWritingCalls) {
  const std::string weather = R"({"name": "weather", "arguments": {"city": "Zü}\"rich"}})";
  const std::string both = R"(weather{"city": "Zü}\"rich"}time{})";
  ExpectReply(kHermes, Format("A <b>.\n<tool_call>\n{}\n</tool_call>\n{}", weather, kTime),
              "A <b>.", both);
  ExpectReply(kMistral,
              Format(R"([TOOL_CALLS] [{}, {{"name": "time", "arguments": {{}}}}])", weather), "",
              both);
  ExpectReply(kLfm, R"(So:<|tool_call_start|>[weather(city='Zü}"rich'), time()]<|tool_call_end|>)",
              "So:", both);
  ExpectReply(kLlama, R"({"name": "time", "parameters": {}})", "", "time{}");
  ExpectReply(kLlama, R"(<|python_tag|>{"name": "time", "parameters": {}})", "", "time{}");
}

TEST_P(ToolsTest, TurnsPythonIntoJson) {
  ExpectReply(
      kLfm,
      R"py(<|tool_call_start|>[weather(city="it's=)", unit=None, hourly=True, "more days"=[1e-05], )py"
      R"(extra={'a\'\\': [False, null, 'True']})]<|tool_call_end|>)",
      "",
      R"py(weather{"city": "it's=)", "unit": null, "hourly": true, "more days": [1e-05], )py"
      R"("extra": {"a'\\": [false, null, "True"]}})");
}

TEST_P(ToolsTest, LeavesOtherTextAsItIs) {
  for (const std::string_view text :
       {"", "a\n\nb \n", "<<tool_ <tool_cal", "é {\"name\": \"time\", \"parameters\": {}}"}) {
    ExpectReply(kHermes, text, text, "");
    ExpectReply(kLlama, text, text, "");
  }
}

TEST_P(ToolsTest, AllowsNoCallThatBreaksItsSchema) {
  for (const char* call :
       {R"({"name": "clock", "arguments": {}})", R"({"name": "weather", "arguments": {}})",
        R"({"name": "time", "arguments": {"a": 1}})", "Hello"}) {
    EXPECT_FALSE(Write(kHermes, Format("<<tool_call>\n{}\n</tool_call>", call)).is_allowed) << call;
  }
  EXPECT_FALSE(Write(kHermes, kTime.substr(0, kTime.find('}'))).is_allowed);
  EXPECT_FALSE(Write(kLlama, R"({"name": "clock", "parameters": {}})").is_allowed);
}

TEST_P(ToolsTest, ObeysEachChoice) {
  const std::string weather =
      "<tool_call>\n{\"name\": \"weather\", \"arguments\": {\"city\": \"\"}}\n</tool_call>";
  const auto allowed = [&](std::string_view choice, bool parallel = true) {
    Choose(choice, parallel);
    std::string flags;
    for (const auto& text : Strings{"Hi", std::string(kTime), weather, Format("{0}\n{0}", kTime)}) {
      flags += Write(kHermes, text).is_allowed ? 'y' : 'n';
    }
    return flags;
  };
  const std::string time = R"({"type": "function", "function": {"name": "time"}})";
  const auto among = [&](std::string_view mode) {
    return Format(
        R"({{"type": "allowed_tools", "allowed_tools": {{"mode": "{}", "tools": [{}]}}}})", mode,
        time);
  };
  EXPECT_EQ(allowed("\"auto\""), "yyyy");
  EXPECT_EQ(allowed("null", false), "yyyn");
  EXPECT_EQ(allowed("\"none\""), "ynnn");
  EXPECT_EQ(allowed("\"required\""), "nyyy");
  EXPECT_EQ(allowed(time), "nynn");
  EXPECT_EQ(allowed(among("auto")), "yyny");
  EXPECT_EQ(allowed(among("required")), "nyny");
}

TEST_P(ToolsTest, ThinkingAndStopTextsDoNotTouchACall) {
  Choose("\"required\"");
  format_.may_think = true;
  stop_.texts = {"time"};
  const Reply reply = Write(kHermes, Format("<think>Is it time?</think>\n\n{}", kTime));
  EXPECT_TRUE(reply.is_allowed);
  EXPECT_EQ(reply.thinking + '|' + reply.text + '|' + reply.listed, "Is it time?||time{}");
  EXPECT_FALSE(Write(kHermes, "<think>Hm</think>").is_allowed);
}

TEST_P(ToolsTest, AReplyThatMakesNoCallKeepsToItsSchema) {
  schema_ = JsonSchema(Json(R"({"properties": {"name": {"type": "string"}}})"));
  ExpectReply(kHermes, kTime, "", "time{}");
  ExpectReply(kLlama, R"({"name": "time"})", R"({"name": "time"})", "");
  const std::string quoted = R"({"name": "<tool_call></tool_call>"})";
  ExpectReply(kHermes, quoted, quoted, "");
  EXPECT_FALSE(Write(kHermes, "Hi").is_allowed);
}

TEST_P(ToolsTest, GuessesTheTextAroundTheArguments) {
  Choose(R"({"function": {"name": "time"}})");
  const auto constraint = MakeCallConstraint(Form(kHermes), tokenizer_, 1000);
  for (const Token token : tokenizer_.EncodeSpecial(kHermes)) constraint->Accept(token);
  const std::vector<Token> forced = constraint->Forced(100);
  EXPECT_EQ(forced, tokenizer_.EncodeSpecial(kTime.substr(kHermes.size())));
}

TEST_P(ToolsTest, RandomCallsParseAtAnyLimit) {
  Choose("\"required\"");
  std::mt19937 random(1);
  size_t calls = 0;
  for (const std::string_view sign : {kHermes, kLlama, kMistral, kLfm}) {
    for (size_t most = 70; most < 160; most += 15) {
      const Reply reply = Follow(sign, most, [&](Constraint& constraint) {
        const std::vector<Token> allowed = constraint.Allowed(vocabulary_.pieces.size());
        return allowed.at(random() % allowed.size());
      });
      EXPECT_EQ(reply.text, "");
      ASSERT_FALSE(reply.calls.empty());
      for (const ToolCall& call : reply.calls) {
        EXPECT_EQ(Json(call.arguments).contains("city"), call.name == "weather") << call.arguments;
        EXPECT_EQ(call.id.size(), 9U);
        EXPECT_EQ(std::ranges::count(reply.calls, call.id, &ToolCall::id), 1);
      }
      calls += reply.calls.size();
    }
  }
  EXPECT_GT(calls, 24U);
}

TEST_P(ToolsTest, RefusalsNameTheCause) {
  const auto refuses = [&](std::string_view tools, std::string_view choice, Fault fault,
                           std::string_view words) {
    const auto use = [&] {
      tools_ = Tools::Read(Json(tools), Json(choice), true);
      MakeCallConstraint(Form(kHermes), tokenizer_, 100);
    };
    EXPECT_TRUE(Fails(use, fault, {words})) << tools << choice;
  };
  refuses("[]", "null", Fault::kArgument, "'tools'");
  refuses(R"([{"type": "web_search"}])", "null", Fault::kUnsupported, "'web_search'");
  refuses(R"([{"function": {"name": "a b"}}])", "null", Fault::kArgument, "'a b'");
  refuses(R"([{"function": {"name": "a"}}, {"function": {"name": "a"}}])", "null", Fault::kArgument,
          "two tools");
  refuses(kTools, "\"any\"", Fault::kArgument, "'tool_choice'");
  refuses(kTools, R"({"function": {"name": "clock"}})", Fault::kArgument, "'clock'");
  refuses(R"([{"function": {"name": "a", "parameters": {"if": true}}}])", "null",
          Fault::kUnsupported, "the tool 'a': in the schema at '#': the keyword 'if'");
  refuses(R"([{"function": {"name": "a", "parameters": {"type": "string"}}}])", "null",
          Fault::kUnsupported, "the tool 'a': no value");
}

}  // namespace
}  // namespace ullm::tools_test
