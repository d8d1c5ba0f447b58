#include "ullm/generate/tools.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "ullm/base/error.h"

namespace ullm {
namespace {

constexpr size_t kMaxToolName = 64;
constexpr std::string_view kBlanks = " \n";

constexpr CallSyntax kCallSyntaxes[] = {
    // LFM2, whose early templates name no opener.
    {"<|tool_call_start|>", "<|tool_call_start|>", "[", ", ", "]<|tool_call_end|>", "", ""},
    {"List of tools: ", "<|tool_call_start|>", "[", ", ", "]<|tool_call_end|>", "", ""},
    // Hermes, Granite 4, Qwen and SmolLM3.
    {"<tool_call>", "<tool_call>", "\n", "\n</tool_call>\n<tool_call>\n", "\n</tool_call>"},
    // Mistral and Granite 3.
    {"[TOOL_CALLS] [", "[TOOL_CALLS]", " [", ", ", "]"},
    {"[TOOL_CALLS]", "[TOOL_CALLS]", "[", ", ", "]"},
    {"<|tool_call|>", "<|tool_call|>", "[", ", ", "]"},
    // Llama 3, whose template takes one call in a turn.
    {R"("parameters": )", "<|python_tag|>", "", "", "", R"({"name": ")", R"(", "parameters": )"},
};

// Of a tool, or of a choice that names one.
std::string FunctionName(const json::Value& tool) {
  if (const auto type = json::FindString(tool, "type").value_or("function"); type != "function") {
    Fail(Fault::kUnsupported, "a tool's type is {}, but only 'function' is supported", Quote(type));
  }
  const auto name = json::FindString(json::FindObject(tool, "function"), "name").value_or("");
  if (!IsName(name) || name.size() > kMaxToolName) {
    Fail(Fault::kArgument,
         "a tool's function.name is {}, but should be 1 to {} letters, digits, '_', '-' or '.'",
         Quote(name), kMaxToolName);
  }
  return std::string(name);
}

// Any text up to its first `marker`, and then `after`. If it `may_end`, also any text that has no
// marker. It begins with none of the bytes `barred`. The marker's first byte must not recur in it.
RuleId Until(Grammar& rules, std::string_view marker, RuleId after, bool may_end,
             std::string_view barred = "") {
  const RuleId outside = rules.Declare();
  const RuleId begun = rules.Declare();
  const auto state = [&](size_t matched, RuleId next, std::string special) {
    std::vector<RuleId> forms = {rules.Sequence({rules.Text(marker.substr(matched, 1)), next})};
    if (matched > 0) forms.push_back(rules.Sequence({rules.Text(marker.substr(0, 1)), begun}));
    if (may_end) forms.push_back(rules.Sequence({}));
    special += {marker[0], marker[matched]};
    std::ranges::sort(special);
    int first = 0;
    for (const char byte : special) {
      if (first < byte) forms.push_back(rules.Sequence({rules.Byte(first, byte - 1), outside}));
      first = byte + 1;
    }
    forms.push_back(rules.Sequence({rules.Byte(first, UINT8_MAX), outside}));
    return rules.Choice(forms);
  };
  for (size_t matched = marker.size(); --matched > 0;) after = state(matched, after, "");
  rules.Define(begun, after);
  rules.Define(outside, state(0, begun, ""));
  return state(0, begun, std::string(barred));
}

// One call of any of the tools.
RuleId AnyCall(Grammar& rules, const Tools& tools, const CallSyntax& syntax) {
  using Form = JsonSchema::Form;
  std::vector<RuleId> calls;
  for (const json::Value& tool : *tools.definitions) {
    const std::string name = FunctionName(tool);
    if (std::ranges::count(tools.callable, name) == 0) continue;
    const json::Value& parameters = json::Member(tool["function"], "parameters");
    const JsonSchema arguments = InFile("the tool " + Quote(name), [&] {
      return JsonSchema(parameters.is_null() ? json::Value(true) : parameters,
                        syntax.is_python() ? Form::kPythonArguments : Form::kArguments);
    });
    calls.push_back(
        rules.Sequence({rules.Text(syntax.Head(name)), rules.Include(*arguments.grammar())}));
  }
  return rules.Sequence({rules.Choice(calls), rules.Text(syntax.is_python() ? "" : "}")});
}

}  // namespace

Tools Tools::Read(const json::Value& tools, const json::Value& choice, bool parallel) {
  if (!tools.is_array() || tools.empty()) Fail(Fault::kArgument, "'tools' should list some tools");
  Tools read = {std::make_shared<const json::Value>(tools), {}, false, parallel};
  std::set<std::string> names;
  for (const json::Value& tool : tools) {
    if (!names.insert(read.callable.emplace_back(FunctionName(tool))).second) {
      Fail(Fault::kArgument, "two tools are called {}", Quote(read.callable.back()));
    }
  }
  json::Value mode = choice;
  if (choice.is_object()) {
    const json::Value& allowed = json::FindObject(choice, "allowed_tools");
    mode = allowed.is_null() ? "required" : json::Member(allowed, "mode");
    read.parallel &= !allowed.is_null();
    std::set<std::string> chosen;
    for (const auto& tool :
         allowed.is_null() ? json::Value::array({choice}) : json::FindArray(allowed, "tools")) {
      const std::string name = *chosen.insert(FunctionName(tool)).first;
      if (names.contains(name)) continue;
      Fail(Fault::kArgument, "'tool_choice' names {}, which is not in 'tools'", Quote(name));
    }
    std::erase_if(read.callable, [&](const std::string& name) { return !chosen.contains(name); });
  }
  if (mode == "none") {
    read.callable.clear();
  } else if (mode == "required" && !read.callable.empty()) {
    read.required = true;
  } else if (mode != "auto" && !mode.is_null()) {
    Fail(Fault::kArgument,
         "'tool_choice' is {}, but should be 'auto', 'none', 'required' or name tools",
         Quote(json::Dump(choice)));
  }
  return read;
}

const CallSyntax* CallSyntax::Find(std::string_view chat_template) {
  for (const CallSyntax& syntax : kCallSyntaxes) {
    if (chat_template.find(syntax.sign) != chat_template.npos) return &syntax;
  }
  return nullptr;
}

std::string CallSyntax::Head(std::string_view name) const {
  return Format("{}{}{}", before_name, name, after_name);
}

std::string MakeCallId(std::string_view text) {
  uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
  for (const char byte : text) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001B3;
  return Format("{:09x}", (hash ^ hash >> 36) & 0xF'FFFF'FFFF);
}

std::unique_ptr<Constraint> MakeCallConstraint(const ReplyForm& form, const Tokenizer& tokenizer,
                                               size_t most_tokens) {
  const auto& [tools, syntax, schema, may_think, is_thinking] = form;
  Grammar rules;
  const RuleId call = AnyCall(rules, tools, syntax);
  const uint32_t more = tools.parallel && !syntax.is_bare() ? kUnbounded : 0;
  const RuleId blanks = rules.Repeat(rules.OneOf(kBlanks), 0, 2);
  // Without the last newline, a model that writes one would have to make another call.
  const RuleId calls = rules.Sequence(
      {rules.Text(syntax.begin), call,
       rules.Repeat(rules.Sequence({rules.Text(syntax.separator), call}), 0, more),
       rules.Text(syntax.end), more == 0 ? rules.Sequence({}) : rules.Optional(rules.Text("\n"))});

  const RuleId opener = rules.Text(syntax.opener);
  const bool is_bare = syntax.is_bare() && !tools.callable.empty();
  std::vector<RuleId> answers = {
      rules.Sequence({blanks, is_bare ? rules.Optional(opener) : opener, calls})};
  if (!tools.required && schema) {
    answers.push_back(rules.Include(*schema->grammar()));
  } else if (!tools.required) {
    answers.push_back(rules.Sequence(
        {blanks, Until(rules, syntax.opener, calls, true, is_bare ? " \n{" : " \n")}));
  }
  RuleId reply = rules.Choice(answers);
  if (may_think || is_thinking) {
    const RuleId thought = Until(rules, "</think>", reply, !tools.required);
    reply = is_thinking ? thought
                        : rules.Choice({reply, rules.Sequence({rules.Text("<think>"), thought})});
  }
  rules.Finish(reply);
  return std::make_unique<Constraint>(std::make_shared<const Grammar>(std::move(rules)), tokenizer,
                                      most_tokens,
                                      Format("{}{}{}", syntax.opener, syntax.end,
                                             may_think || is_thinking ? "<think></think>" : ""));
}

CallReader::CallReader(const ReplyForm& form, std::string salt)
    : syntax_(&form.syntax),
      salt_(std::move(salt)),
      openers_{std::string(syntax_->opener)},
      lasting_openers_(form.schema ? 0 : 1) {
  for (const std::string& name : form.tools.callable) {
    if (syntax_->is_bare()) openers_.push_back(syntax_->Head(name));
  }
}

std::string CallReader::Push(std::string_view text, std::vector<ToolCallDelta>& deltas) {
  std::string rest(text);
  std::string shown;
  if (!is_calling_) {
    held_ += text;
    shown = FindOpener();
    rest = is_calling_ ? std::exchange(held_, {}) : "";
  }
  for (const char byte : rest) {
    if (depth_ == 0 && ((byte != '{' && byte != '(') || !held_.ends_with(syntax_->after_name))) {
      held_ += byte;
      continue;
    }
    if (depth_ == 0) {
      held_.resize(held_.size() - syntax_->after_name.size());
      size_t name = held_.size();
      while (name > 0 && IsName({&held_[name - 1], 1})) --name;
      deltas.push_back(
          {{MakeCallId(Format("{} {}", calls_, salt_)), held_.substr(name), ""}, calls_});
      ++calls_;
      held_.clear();
    }
    if (deltas.empty()) deltas.push_back({{}, calls_ - 1});
    Translate(byte, deltas.back().arguments);
  }
  return shown;
}

// Releases the held text up to what is or may be an opener. Blanks before one belong to it.
std::string CallReader::FindOpener() {
  size_t clear = 0;
  while (clear < held_.size()) {
    const size_t start = std::min(held_.find_first_not_of(kBlanks, clear), held_.size());
    const std::string_view rest = std::string_view{held_}.substr(start);
    is_calling_ = std::ranges::any_of(openers_, [&](auto& o) { return rest.starts_with(o); });
    if (is_calling_ ||
        std::ranges::any_of(openers_, [&](auto& o) { return o.starts_with(rest); })) {
      break;
    }
    openers_.resize(lasting_openers_);
    clear = std::min(start + 1, held_.size());
  }
  std::string shown = held_.substr(0, clear);
  held_.erase(0, clear);
  return shown;
}

// Python's (a='x', b=True) becomes JSON, and JSON stays as it is.
void CallReader::Translate(char byte, std::string& arguments) {
  if (std::exchange(is_escaped_, false)) {
    arguments += byte == '\'' ? "'" : std::string{'\\', byte};
  } else if (quote_ != 0) {
    is_escaped_ = byte == '\\';
    if (byte == quote_) {
      quote_ = 0;
      arguments += '"';
    } else if (!is_escaped_) {
      arguments += byte == '"' ? "\\\"" : std::string{byte};
    }
  } else if (IsName({&byte, 1})) {
    word_ += byte;
  } else {
    const std::string word = std::exchange(word_, {});
    if (byte == '=') {
      arguments += word.empty() ? ": " : '"' + word + "\": ";
      return;
    }
    arguments += word == "True"    ? "true"
                 : word == "False" ? "false"
                 : word == "None"  ? "null"
                                   : word;
    arguments += byte == '(' ? '{' : byte == ')' ? '}' : byte == '\'' ? '"' : byte;
    if (byte == '"' || byte == '\'') quote_ = byte;
    if (byte == '(' || byte == '{') ++depth_;
    if (byte == ')' || byte == '}') --depth_;
  }
}

}  // namespace ullm
