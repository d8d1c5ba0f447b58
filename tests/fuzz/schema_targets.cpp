#include "tests/fuzz/schema_targets.h"

#include <nlohmann/json.hpp>
#include <random>

#include "tests/fuzz/exercise.h"
#include "tests/support/small_vocabulary.h"
#include "ullm/base/file.h"
#include "ullm/generate/json_schema/json_grammar.h"
#include "ullm/generate/tools.h"

namespace ullm::fuzz {
namespace {

constexpr size_t kMostBytes = 160;

const Tokenizer& ByteTokenizer() {
  static const Vocabulary kVocabulary = SmallSentencePiece();
  static const Tokenizer kTokenizer(kVocabulary);
  return kTokenizer;
}

// Follows `wanted` where the constraint allows that. Empty unless the text is complete.
std::optional<std::string> WriteUnder(Constraint& constraint, std::string_view wanted) {
  const Tokenizer& tokenizer = ByteTokenizer();
  std::minstd_rand random(wanted.size());
  std::string text;
  while (text.size() < kMostBytes && !constraint.Finished()) {
    Token token = tokenizer.vocabulary().eos;
    if (const size_t at = text.size(); at < wanted.size()) {
      token = tokenizer.Find(Format("<0x{:02X}>", static_cast<uint8_t>(wanted[at])));
    }
    if (!constraint.Allows(token)) {
      const std::vector<Token> allowed = constraint.Allowed(tokenizer.vocabulary().pieces.size());
      token = allowed[random() % allowed.size()];
    }
    if (tokenizer.Decode(token, false).empty()) break;
    constraint.Accept(token);
    text += tokenizer.Decode(token, false);
  }
  return constraint.Allows(tokenizer.vocabulary().eos) ? std::optional(text) : std::nullopt;
}

}  // namespace

void UsePattern(const std::string& path) {
  const Blob file = LoadFile(path);
  const std::string pattern(AsText(file.bytes));
  const JsonSchema schema(json::Value{{"pattern", pattern}, {"minLength", 2}, {"maxLength", 40}});
  const auto text = WriteUnder(
      *std::make_unique<Constraint>(schema.grammar(), ByteTokenizer(), kMostBytes), pattern);
  if (!text) return;
  Budget budget;
  const auto value = json::Value::parse(*text).get<std::string>();
  Require(Dfa({{pattern}}, 0, budget).Accepts(value), "what is written matches the pattern");
}

void UseToolCalls(const std::string& path) {
  const Blob file = LoadFile(path);
  const std::string_view input = AsText(file.bytes);
  const std::string_view reply = input.substr(input.find('\f') + 1);
  const Tools tools =
      Tools::Read(json::Parse(AsBytes(input.substr(0, input.find('\f')))), {}, true);
  const std::optional<JsonSchema> no_schema;
  for (const char* sign :
       {"<tool_call>", "\"parameters\": ", "[TOOL_CALLS]", "<|tool_call_start|>"}) {
    const ReplyForm form = {tools, *CallSyntax::Find(sign), no_schema};
    const auto read = [&](std::string_view text, size_t step) {
      CallReader reader(form, "");
      std::vector<ToolCallDelta> calls;  // With one list, each call's pieces are joined.
      std::string shown;
      for (size_t at = 0; at < text.size(); at += step) {
        shown += reader.Push(text.substr(at, step), calls);
      }
      return std::pair(shown + reader.Finish(), calls);
    };
    Require(read(reply, 1) == read(reply, 1000), "calls do not depend on how the text is split");

    const auto text = WriteUnder(*MakeCallConstraint(form, ByteTokenizer(), kMostBytes), reply);
    const auto [shown, calls] = read(text.value_or(""), 3);
    Require(shown.find(form.syntax.opener) == shown.npos, "a call is never shown as text");
    for (const ToolCall& call : calls) {
      Require(std::ranges::count(tools.callable, call.name) == 1, "a call names a tool");
      Require(json::Value::accept(call.arguments), "a call's arguments are JSON");
    }
  }
}

}  // namespace ullm::fuzz
