// The model here always wants to end its reply, so the constraint writes each call.

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "tests/support/chain_model.h"
#include "tests/support/expect_error.h"

namespace ullm::engine_tools_test {
namespace {

constexpr std::string_view kTools =
    R"([{"type": "function", "function": {"name": "f", "parameters": {
    "properties": {"city": {"const": "Oslo"}, "now": {"const": true}}, "required": ["city", "now"]}}}])";

// A template that shows `sign` with the tools, and `calls` after each content.
std::string TemplateWith(std::string_view sign, std::string_view calls = "") {
  return Format(
      R"({{% if tools %}}{}{{{{ tools | tojson }}}}{{% endif %}})"
      R"({{% for m in messages %}}<|im_start|>{{{{ m.role }}}}:{{{{ m.content }}}}{}<|im_end|>{{% endfor %}})"
      R"({{% if add_generation_prompt %}}<|im_start|>assistant:{{% endif %}})",
      sign, calls);
}

class EngineTools : public testing::Test {
 protected:
  void SetUp() override {
    request_.messages = {{"user", "Hi"}};
    request_.chat.source = TemplateWith("<tool_call>");
    request_.tools = Tools::Read(json::Parse(AsBytes(kTools)), "required", false);
    request_.sampling = {.temperature = 0, .seed = 1};
  }

  std::string PromptText() const {
    return model_.Spell(Prompt(model_.tokenizer(), request_, 1000).tokens);
  }

  void Answer(const std::vector<ToolCall>& calls) {
    request_.messages.push_back({.role = "assistant", .content = "", .tool_calls = calls});
    request_.messages.push_back({.role = "tool", .content = "21", .tool_call_id = calls[0].id});
  }

  ChainModel model_{{}};
  Engine engine_{model_.loaded(), OneThread(1000)};
  Request request_;
};

TEST_F(EngineTools, CallsComeAsDeltasAndNeverAsText) {
  const auto generation = engine_.Start(request_);
  std::vector<ToolCallDelta> pieces;
  while (!generation->done()) {
    const Delta delta = generation->Next();
    EXPECT_EQ(delta.text, "");
    pieces.insert(pieces.end(), delta.calls.begin(), delta.calls.end());
  }
  ToolCall joined;
  for (const ToolCall& piece : pieces) {
    joined = {joined.id + piece.id, joined.name + piece.name, joined.arguments + piece.arguments};
  }
  const Outcome& outcome = generation->outcome();
  EXPECT_GT(pieces.size(), 1U);
  EXPECT_EQ(joined, (ToolCall{pieces[0].id, "f", R"({"city": "Oslo", "now": true})"}));
  EXPECT_EQ(outcome.calls, std::vector{joined});
  EXPECT_EQ(outcome.reason, StopReason::kToolCalls);
  EXPECT_GT(outcome.guessed, outcome.tokens.size() / 2);
}

TEST_F(EngineTools, AnIdIsAFunctionOfTheRequest) {
  const std::string id = Generate(engine_, request_).calls.at(0).id;
  Engine cold(model_.loaded(), OneThread(1000), {.tokens = 0});
  EXPECT_EQ(Generate(cold, request_).calls.at(0).id, id);
  Answer({{id, "f", "{}"}});
  EXPECT_NE(Generate(engine_, request_).calls.at(0).id, id);
}

TEST_F(EngineTools, TheNextRequestReadsOnlyWhatIsNew) {
  request_.logit_bias = {{ChainModel::Byte(' '), -100.0F},
                         {ChainModel::kSpace, -99.0F},
                         {ChainModel::Byte('\n'), -100.0F}};
  const Outcome first = Generate(engine_, request_);
  Answer(first.calls);
  const Outcome second = Generate(engine_, request_);
  EXPECT_GE(second.cached_tokens + 1, first.prompt_tokens + first.tokens.size());
}

TEST_F(EngineTools, WritesCallsIntoContentIfTheTemplateIgnoresThem) {
  Answer({{"1", "f", R"x({"a":"(it's)","b":[true,null]})x"}, {"2", "g", ""}});
  const std::string f = R"x({"name": "f", "arguments": {"a": "(it's)", "b": [true, null]}})x";
  const std::string g = R"({"name": "g", "arguments": {}})";
  const std::pair<std::string_view, std::string> kExpected[] = {
      {"<tool_call>", Format("<tool_call>\n{}\n</tool_call>\n<tool_call>\n{}\n</tool_call>", f, g)},
      {"<|tool_call|>", Format("<|tool_call|>[{}, {}]", f, g)},
      {"List of tools: ",
       R"x(<|tool_call_start|>[f(a="(it's)", b=[True, None]), g()]<|tool_call_end|>)x"}};
  for (const auto& [sign, calls] : kExpected) {
    request_.chat.source = TemplateWith(sign);
    EXPECT_NE(PromptText().find("assistant:" + calls + "<|im_end|>"), std::string::npos)
        << PromptText();
  }
}

TEST_F(EngineTools, GivesMistralIdsOfNineCharacters) {
  request_.chat.source = TemplateWith(
      "[TOOL_CALLS]",
      R"({% for c in m.tool_calls %}{{ c.function | tojson }}<{{ c.id }}>{% endfor %}({{ m.tool_call_id }}))");
  Answer({{"call_from_another_model", "f", "{}"}});
  const std::string text = PromptText();
  const std::string id = text.substr(text.find("}}<") + 3, 9);
  EXPECT_NE(text.find(Format("<{0}>()<|im_end|><|im_start|>tool:21({0})", id)), std::string::npos)
      << text;
}

TEST_F(EngineTools, SaysWhenTheLimitHasShortenedACall) {
  request_.tools = Tools::Read(
      json::Parse(AsBytes(
          R"([{"function": {"name": "f", "parameters": {"required": ["a"], "properties": {"a": {"type": "string"}}}}}])")),
      "required", true);
  request_.logit_bias = {{ChainModel::Byte('x'), 100.0F}};
  request_.stop.max_tokens = 80;
  const Outcome outcome = Generate(engine_, request_);
  EXPECT_EQ(outcome.reason, StopReason::kMaxTokens);
  EXPECT_TRUE(outcome.calls.at(0).arguments.ends_with("xx\"}")) << outcome.calls[0].arguments;
}

TEST_F(EngineTools, RefusalsNameTheCause) {
  const auto start = [&] { engine_.Start(request_); };
  Answer({{"1", "f", "{"}});
  EXPECT_TRUE(Fails(start, Fault::kMalformed, {"the arguments of the call to 'f'"}));
  request_.chat.source = "{% for m in messages %}{{ m.content }}{% endfor %}";
  EXPECT_TRUE(Fails(start, Fault::kUnsupported, {"template has no tools"}));
  request_.chat.source = TemplateWith(
      "<tool_call>", "{% for c in m.tool_calls %}<function={{ c.function.name }}>{% endfor %}");
  EXPECT_TRUE(Fails(start, Fault::kUnsupported, {"cannot read"}));
}

}  // namespace
}  // namespace ullm::engine_tools_test
