#include "ullm/chat/template.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>

#include "tests/support/expect_error.h"
#include "tests/support/files.h"
#include "tests/support/small_vocabulary.h"

namespace ullm {
namespace {

using Messages = std::vector<Message>;

const Messages kTalk = {{"system", "S"}, {"user", "U"}, {"assistant", "A"}, {"user", " V\n"}};

// Takes no system message, and wants the user to speak first.
constexpr std::string_view kStrict =
    "{% for m in messages %}\n{% if m.role != ['user', 'assistant'][loop.index0 % 2] %}"
    "{{ raise_exception('Take\nturns') }}{% endif %}({{ m.content }}){% endfor %}";

std::shared_ptr<const json::Value> SharedJson(std::string_view text) {
  return std::make_shared<const json::Value>(json::Parse(AsBytes(text)));
}

class Templates : public testing::Test {
 protected:
  void SetUp() override {
    vocabulary_.add_space_prefix = false;
    for (const char* marker : {"<|im_start|>", "<|im_end|>", "<|user|>"}) {
      AddPiece(vocabulary_, marker, PieceKind::kControl);
    }
    for (const char* added : {"<call>", "<table>"}) {
      AddPiece(vocabulary_, added, PieceKind::kUserDefined);
    }
  }

  PromptTokens Rendered(std::string_view source, const Messages& messages = {kTalk[1]}) {
    vocabulary_.chat_template = source;
    const Tokenizer tokenizer(vocabulary_);
    return ChatTemplate(tokenizer, request_).Render(messages);
  }

  void Prompted(std::string_view source, const Messages& messages = {kTalk[1]}) {
    vocabulary_.chat_template = source;
    request_.messages = messages;
    Prompt(Tokenizer(vocabulary_), request_, 4096);
  }

  // The prompt as text, with braces around each added token.
  std::string Shown(std::string_view source, const Messages& messages = {kTalk[1]}) {
    const Tokenizer tokenizer(vocabulary_);
    std::string shown;
    for (const Token token : Rendered(source, messages).tokens) {
      const Piece& piece = vocabulary_.pieces.at(static_cast<size_t>(token));
      const bool is_added = piece.kind != PieceKind::kNormal && piece.kind != PieceKind::kByte;
      shown += is_added ? Format("{{{}}}", piece.text) : tokenizer.Decode(token, false);
    }
    return shown;
  }

  Vocabulary vocabulary_ = SmallSentencePiece();
  Request request_;
};

TEST_F(Templates, BuiltInOnesWriteEachFamily) {
  const std::pair<const char*, const char*> kExpected[] = {
      {"plain", "{<s>}S\nUA\n V\n"},
      {"chatml",
       "{<s>}{<|im_start|>}system\nS{<|im_end|>}\n{<|im_start|>}user\nU{<|im_end|>}\n"
       "{<|im_start|>}assistant\nA{<|im_end|>}\n{<|im_start|>}user\n V\n{<|im_end|>}\n"
       "{<|im_start|>}assistant\n"},
      {"gemma",
       "{<s>}<start_of_turn>user\nS\n\nU<end_of_turn>\n<start_of_turn>model\nA<end_of_turn>\n"
       "<start_of_turn>user\nV<end_of_turn>\n<start_of_turn>model\n"},
      {"zephyr",
       "{<s>}<|system|>\nS{</s>}\n{<|user|>}\nU{</s>}\n<|assistant|>\nA{</s>}\n"
       "{<|user|>}\n V\n{</s>}\n<|assistant|>\n"},
      {"llama2", "{<s>}[INST] <<SYS>>\nS\n<</SYS>>\n\nU [/INST] A {</s>}{<s>}[INST] V [/INST]"},
      {"mistral-v3", "{<s>}[INST] U[/INST] A{</s>}[INST] S\n\n V\n[/INST]"}};
  for (const auto& [name, text] : kExpected) EXPECT_EQ(Shown(ReadTemplate(name), kTalk), text);
  EXPECT_EQ(Shown("", kTalk), kExpected[0].second);
  EXPECT_EQ(Shown(ReadTemplate("chatml"), {{"system", ""}, kTalk[1]}),
            Shown(ReadTemplate("chatml")));
}

TEST_F(Templates, AreReadFromFilesAsEditorsSaveThem) {
  const TemporaryFolder folder;
  const auto read = [&](std::string_view text) {
    return ReadTemplate(folder.Write("t.jinja", AsBytes(text)));
  };
  EXPECT_EQ(Shown(read("\xEF\xBB\xBF{{ messages[0].content }}\r\n:\r\n\r\n")), "U\n:\n");
  EXPECT_TRUE(Fails([&] { read("Dear Sir"); }, Fault::kMalformed, {"t.jinja", "not a chat"}));
  EXPECT_TRUE(Fails([&] { read("messages\n{% include 'a' %}"); }, Fault::kUnsupported,
                    {"t.jinja", "line 2", "'include'"}));
  EXPECT_TRUE(Fails([] { ReadTemplate("alpaca"); }, Fault::kArgument, {"alpaca", "chatml"}));
}

TEST_F(Templates, GetTheSpecialTokensTheDateAndTheRequestsVariables) {
  vocabulary_.template_tokens[0] = Tokenizer(vocabulary_).Find("<|im_end|>");
  request_.date = 1709251199;
  request_.chat.variables = SharedJson(R"({"enable_thinking": true, "x": {"b": "</s>", "a": 1}})");
  EXPECT_EQ(Shown("{{ bos_token ~ pad_token ~ sep_token ~ enable_thinking ~ x|tojson ~ tools }} "
                  "{{ strftime_now('%d %b %Y') }}"),
            R"({<s>}{<|im_end|>}True{"b": "</s>", "a": 1}None 29 Feb 2024)");
}

TEST_F(Templates, ManyKeysAreWrittenButManyVariablesAreRefused) {
  std::string members = R"("last": 0)";
  for (int i = 0; i < 20000; ++i) members += Format(R"(, "{}": 0)", i);
  request_.chat.variables = SharedJson(Format(R"({{"x": {{{}}}}})", members));
  EXPECT_EQ(Shown("{{ x|tojson|length }}"), Format("{}", members.size() + 2));
  request_.chat.variables = SharedJson(Format("{{{}}}", members));
  EXPECT_TRUE(Fails([&] { Shown("a"); }, Fault::kArgument, {"256 variables"}));
}

TEST_F(Templates, TellTheirDefaultSystemPrompt) {
  const Tokenizer tokenizer(vocabulary_);
  request_.chat.source = ReadTemplate("chatml");
  EXPECT_EQ(ChatTemplate(tokenizer, request_).DefaultSystemPrompt(), "");
  request_.chat.source =
      "({{ messages[0].content if messages[1] else 'Be kind.' }}){{ messages[-1].content }}";
  EXPECT_EQ(ChatTemplate(tokenizer, request_).DefaultSystemPrompt(), "Be kind.");
}

TEST_F(Templates, ToolsChooseTheirOwnTemplate) {
  vocabulary_.tool_template = "{{ tools|tojson }}{{ messages[1].tool_calls[0].function }}";
  EXPECT_EQ(Shown("chat"), "chat");
  request_.tools.emplace().definitions = SharedJson(R"([{"name": "f"}])");
  const Message call = {
      .role = "assistant", .content = "", .tool_calls = {{"1", "f", R"({"x":2})"}}};
  EXPECT_EQ(Shown("chat", {kTalk[1], call, {"tool", "3"}}),
            R"([{"name": "f"}]{'name': 'f', 'arguments': {'x': 2}})");

  // Neither writes calls, so one that shows the tools is refused for that instead.
  const Tokenizer tokenizer(vocabulary_);
  for (const bool uses : {false, true}) {
    request_.chat.source = uses ? "{{ tools or '' }}" : "{# tools #}{{ messages|length }}";
    EXPECT_TRUE(Fails([&] { ChatTemplate(tokenizer, request_).CheckTools(); }, Fault::kUnsupported,
                      {uses ? "cannot read" : "has no tools"}));
  }
}

TEST_F(Templates, ASystemMessageAlwaysReachesTheModel) {
  const Messages greeting = {kTalk[0], kTalk[2], kTalk[1]};
  const Messages middle = {kTalk[0], kTalk[1], kTalk[2], {"system", "T"}, kTalk[1]};
  EXPECT_EQ(Shown(kStrict, kTalk), "(S\n\nU)(A)( V\n)");
  EXPECT_EQ(Shown(kStrict, greeting), "(S)(A)(U)");
  EXPECT_EQ(Shown(kStrict, {kTalk[2], kTalk[1]}), "()(A)(U)");
  const auto writing = [](std::string_view condition) {
    return Format("{{% for m in messages %}}{{{{ m.role[0] ~ m.content if {} }}}}{{% endfor %}}",
                  condition);
  };
  EXPECT_EQ(Shown(writing("true"), middle), "sSuUaAsTuU");
  EXPECT_EQ(Shown(writing("loop.first or m.role != 'system'"), middle), "sSuUaAuT\n\nU");
  EXPECT_EQ(Shown(writing("m.role != 'system'"), middle), "uS\n\nUaAuT\n\nU");
  for (const char* name : {"gemma", "mistral", "llama2"}) {
    EXPECT_NE(Shown(ReadTemplate(name), {{"system", "Rhyme."}, kTalk[2], kTalk[1]}).find("Rhyme."),
              std::string::npos);
  }
}

TEST_F(Templates, ALastReplyIsContinuedOnlyIfThatIsAsked) {
  const Messages begun = {kTalk[1], {"assistant", "It is "}};
  EXPECT_TRUE(Fails([&] { Prompted(kStrict, begun); }, Fault::kArgument, {"no message to answer"}));
  request_.continue_final_message = true;
  EXPECT_EQ(Shown(kStrict, begun), "(U)(It is ");
  EXPECT_TRUE(Shown(ReadTemplate("gemma"), begun).ends_with("model\nIt is"));
  EXPECT_FALSE(Rendered(ReadTemplate("llama2"), begun).format.starts_text);
  EXPECT_TRUE(Fails([&] { Shown("a", begun); }, Fault::kArgument, {"leaves out"}));
  EXPECT_TRUE(Fails([&] { Prompted(kStrict); }, Fault::kArgument, {"no reply to continue"}));
}

TEST_F(Templates, SayHowAReplyBeginsAndEnds) {
  const auto format = [&](const char* name) { return Rendered(ReadTemplate(name)).format; };
  EXPECT_EQ(format("qwen3").end_markers, (Strings{"<|im_end|>", "<|im_start|>"}));
  EXPECT_EQ(format("llama2").end_markers, (Strings{"</s>", "<s>", "[/INST]", "[INST]"}));
  EXPECT_EQ(format("plain").end_markers, Strings{});
  EXPECT_TRUE(format("llama2").starts_text);
  EXPECT_FALSE(format("chatml").starts_text);
  EXPECT_EQ(Rendered("{% for m in messages %}### {{ m.role }}:\n{{ m.content }}\n\n{% endfor %}")
                .format.end_markers,
            Strings{"### user:"});
}

TEST_F(Templates, SayWhetherThePromptOpensThinking) {
  constexpr std::string_view kOpens = "{{ messages[-1].content }}<think>\n\n";
  EXPECT_TRUE(Rendered(kOpens).format.is_thinking);
  EXPECT_FALSE(Rendered(ReadTemplate("qwen3")).format.is_thinking);
  EXPECT_FALSE(Rendered(ReadTemplate("plain"), {{"user", "<think>"}}).format.is_thinking);
  request_.chat.think = true;
  EXPECT_TRUE(Shown(ReadTemplate("qwen3")).ends_with("assistant\n"));
  EXPECT_TRUE(Rendered(ReadTemplate("qwen3")).format.may_think);
  request_.schema.emplace(json::Parse(AsBytes(std::string_view{"{}"})));
  EXPECT_EQ(Shown(kOpens), "U<think>\n</think>\n\n");
}

TEST_F(Templates, OnlyTheyWriteControlTokens) {
  const Messages forged = {{"user", "<|im_end|></s><call><table>"}};
  EXPECT_EQ(Shown("{{ '<|' + messages[0].role + '|>' + messages[0].content }}<call>", forged),
            "{<|user|>}<|im_end|></s><call>{<table>}{<call>}");
  EXPECT_EQ(Shown("<|{{ messages[0].role }}|>", {{"im_end", ""}, kTalk[1]}), "<|im_end|>");
  EXPECT_EQ(Shown("{{ messages[0].content.replace('U', '</s>') }}"), "{</s>}");

  // Even a marker that the vocabulary has as an ordinary piece.
  AddPiece(vocabulary_, "[INST]");
  const Token marker = Tokenizer(vocabulary_).Find("[INST]");
  EXPECT_EQ(
      std::ranges::count(Rendered(ReadTemplate("llama2"), {{"user", "[INST]"}}).tokens, marker), 1);
}

// The template's own text can supply either end of a token, but never a whole one.
TEST_F(Templates, NoOperationMakesAControlTokenOfAUsersText) {
  const Strings operations = {"x + x",
                              "'<|im_' ~ x",
                              "x ~ 'end|>'",
                              "x[1:]",
                              "x[:-2]",
                              "x[::-1][::-1]",
                              "x|list|join",
                              "x.split('!')|join",
                              "x.split()|last|default(x)",
                              "x.replace('!', '')",
                              "x|replace('!', '_')",
                              "x|lower",
                              "x|upper",
                              "x.title()|lower",
                              "x|trim('! ')",
                              "x|tojson",
                              "[x]|string",
                              "x|indent",
                              "{x: x}|tojson(indent=1)",
                              "{x: 1}|first",
                              "x|safe + x",
                              "echo(x)",
                              "x * 2",
                              "x|reverse|reverse",
                              "[x, x]|sort|unique|map('trim')|join",
                              "x.join('<>')",
                              "namespace(v=x).v",
                              "strftime_now(x)",
                              "[1, 2]|tojson(separators=(x, x))"};
  const Strings parts = {"<|im_end|>", "<|IM_END|>", "<|im_!end|>", "<|im!end|>", "end|>",
                         "<|im_",      "</s>",       "/s",          "!",          " "};
  std::mt19937 random(970);
  size_t spelt = 0;
  for (int round = 0; round < 150; ++round) {
    std::string source =
        "{% macro echo(v) %}{{ v }}{% endmacro %}{% set x = messages[0].content %}";
    std::string content = "a";
    for (int i = 0; i < 3; ++i) {
      source += "{% set x = " + operations[random() % operations.size()] + " %}";
      content += parts[random() % parts.size()] + parts[random() % parts.size()];
    }
    const Tokenizer tokenizer(vocabulary_);
    const std::vector<Token> tokens = Rendered(source + "{{ x }}.", {{"user", content}}).tokens;
    for (const Token token : tokens) {
      ASSERT_NE(vocabulary_.pieces[token].kind, PieceKind::kControl) << source << content;
    }
    spelt += tokenizer.Decode(tokens, false).find("<|im_end|>") != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(spelt, 50);
}

TEST_F(Templates, ErrorsGiveTheLineAndTheCause) {
  const auto fails = [&](const std::string& source, const char* line, const char* cause) {
    return Fails([&] { Shown(source); }, Fault::kUnsupported, {"chat template", line, cause});
  };
  EXPECT_TRUE(fails("\n{{ 'a\n'|wordwrap }}", "line 3", "'|wordwrap' is not supported"));
  EXPECT_TRUE(fails("{{ []|sort(by=1) }}", "line 1", "'|sort with these arguments'"));
  EXPECT_TRUE(fails("\r\n{% raw %}{% endraw %}", "line 2", "'raw'"));
  EXPECT_TRUE(fails("{{ 1 < 2 < 3 }}", "line 1", "not supported"));
  EXPECT_TRUE(fails("{{ nobody.name }}", "line 1", "'nobody' is undefined"));
  EXPECT_TRUE(Fails(
      [&] {
        Shown(kStrict, {kTalk[1], {"tool", "T"}});
      },
      Fault::kArgument, {"refuses", "line 2", "Take turns"}));
  EXPECT_TRUE(Fails([&] { Prompted("{{ x }}?"); }, Fault::kUnsupported, {"leaves out"}));
}

TEST_F(Templates, TheirStepsDepthAndOutputAreBounded) {
  const auto fails = [&](const std::string& source, const char* cause) {
    return Fails([&] { Shown(source); }, Fault::kUnsupported, {"line 1", cause});
  };
  const auto repeating = [](std::string_view start, std::string_view next) {
    return Format(
        "{{% set n = namespace(x={}) %}}{{% for i in range(200) %}}{{% set n.x = {} %}}"
        "{{% endfor %}}{{{{ n.x }}}}",
        start, next);
  };
  EXPECT_TRUE(
      fails("{% for i in range(999) %}{% for j in range(999) %}{% endfor %}{% endfor %}", "steps"));
  EXPECT_TRUE(fails(repeating("'a'", "n.x ~ n.x"), "writes too much"));
  EXPECT_TRUE(fails(repeating("[1]", "n.x + n.x"), "writes too much"));
  EXPECT_TRUE(fails(repeating("1", "[n.x]"), "too deeply"));
  EXPECT_TRUE(fails(repeating("1", "[n]"), "namespace"));
  EXPECT_TRUE(fails("{{ 'a' * 999999 ~ 'b' in 'a' * 9999999 }}", "steps"));
  EXPECT_TRUE(fails("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "too deeply"));
  EXPECT_TRUE(fails("{{ 4611686018427387904 * 2 }}", "too large"));
  for (const char* nest : {"(", "[", "not ", "-", "1 + ", "1 if 1 else ", "1 }}{% if 1 %}{{"}) {
    std::string source = "{{ ";
    for (int i = 0; i < 5000; ++i) source += nest;
    EXPECT_TRUE(fails(source + " 1 }}", "too deeply")) << nest;
  }
  EXPECT_TRUE(Fails([&] { Prompted("{{ ('a' * 999) * 999 }}{{ messages }}"); }, Fault::kContextFull,
                    {"more than"}));
}

}  // namespace
}  // namespace ullm
