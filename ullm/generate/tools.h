// Tool calls: the functions that a request offers, and the calls that a model writes.

#ifndef ULLM_GENERATE_TOOLS_H_
#define ULLM_GENERATE_TOOLS_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ullm/generate/constraint.h"

namespace ullm {

struct ToolCall {
  std::string id;  // Ours have 9 letters and digits, which is all that Mistral's template takes.
  std::string name;
  std::string arguments;  // A JSON object.

  bool operator==(const ToolCall&) const = default;
};

// A piece of the reply's call number `index`. Only a call's first piece has its id and name, and
// the pieces' arguments join to the whole.
struct ToolCallDelta : ToolCall {
  size_t index = 0;
};

// What a request offers. Cheap to copy.
struct Tools {
  // Takes OpenAI's `tools`, which must not be empty, `tool_choice`, which may be null, and
  // `parallel_tool_calls`. What is wrong in them is an Error that names it.
  static Tools Read(const json::Value& tools, const json::Value& choice, bool parallel);

  std::shared_ptr<const json::Value> definitions;  // The array, for the chat template.
  std::vector<std::string> callable;               // The names that the choice leaves.
  bool required = false;                           // Whether the reply must be a call.
  bool parallel = true;
};

// One way of writing calls: opener, begin, the calls with separators, end. A call is before_name,
// the name, after_name and the arguments, and then a brace if it is JSON.
struct CallSyntax {
  // The one that a chat template speaks of, or null.
  static const CallSyntax* Find(std::string_view chat_template);

  bool is_python() const { return before_name.empty(); }
  bool is_bare() const { return separator.empty(); }  // One call, which needs no opener.
  std::string Head(std::string_view name) const;      // A call up to its arguments.

  std::string_view sign;  // What a template that uses it contains.
  std::string_view opener;
  std::string_view begin;
  std::string_view separator;
  std::string_view end;
  std::string_view before_name = R"({"name": ")";
  std::string_view after_name = R"(", "arguments": )";
};

// An id that depends on `text` alone.
std::string MakeCallId(std::string_view text);

// What a reply that may call tools is like.
struct ReplyForm {
  const Tools& tools;
  const CallSyntax& syntax;
  const std::optional<JsonSchema>& schema;  // Of a reply that makes no call.
  bool may_think = false;
  bool is_thinking = false;
};

// Allows any thinking, and then text or calls. A schema that cannot be enforced is an Error that
// names its tool.
std::unique_ptr<Constraint> MakeCallConstraint(const ReplyForm& form, const Tokenizer& tokenizer,
                                               size_t most_tokens);

// Takes the calls out of a reply that keeps to that constraint, as it is written.
class CallReader {
 public:
  CallReader(const ReplyForm& form, std::string salt);  // The ids are made from `salt`.

  // Whether this control token's name is part of the calls.
  bool Takes(std::string_view name) const {
    return is_calling_ || name == syntax_->opener || syntax_->end.ends_with(name);
  }

  // Each returns the text that is now known to be no part of a call.
  std::string Push(std::string_view text, std::vector<ToolCallDelta>& deltas);
  std::string Finish() { return is_calling_ ? "" : std::exchange(held_, {}); }

 private:
  std::string FindOpener();
  void Translate(char byte, std::string& arguments);

  const CallSyntax* syntax_;
  std::string salt_;
  std::vector<std::string> openers_;
  size_t lasting_openers_;  // How many of them may also come after some text.
  bool is_calling_ = false;
  std::string held_;  // What may be an opener, or what has come since the last call.
  size_t calls_ = 0;

  // Within the arguments:
  size_t depth_ = 0;
  char quote_ = 0;
  bool is_escaped_ = false;
  std::string word_;
};

}  // namespace ullm

#endif  // ULLM_GENERATE_TOOLS_H_
