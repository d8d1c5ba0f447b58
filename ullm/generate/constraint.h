// Keeps generated text to a grammar, such as a JSON schema's, token by token.

#ifndef ULLM_GENERATE_CONSTRAINT_H_
#define ULLM_GENERATE_CONSTRAINT_H_

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ullm/base/bytes.h"
#include "ullm/base/json.h"
#include "ullm/generate/json_schema/grammar.h"
#include "ullm/text/tokenizer.h"

namespace ullm {

// Follows one text from its start. It allows only tokens after which the text can still be
// completed within `most_tokens`, unless even the grammar's shortest text takes more.
class Constraint {
 public:
  // `tokenizer` must outlive it. If there is some `markup`, the control tokens that it spells are
  // read as their names, and other control tokens may come wherever an end token may.
  Constraint(std::shared_ptr<const Grammar> grammar, const Tokenizer& tokenizer, size_t most_tokens,
             std::string_view markup = "");

  // Whether `token` may come next. An end token may once the text is complete.
  bool Allows(Token token);

  // Those of the vocabulary's first `count` tokens that may come next. Never empty.
  std::vector<Token> Allowed(size_t count);

  // Moves past an allowed token.
  void Accept(Token token);

  // Whether the text is complete and nothing more may follow.
  bool Finished() const { return !automaton_.CanContinue(state_); }

  // Whether Allows() has refused a token only for lack of room.
  bool hurried() const { return hurried_; }

  // At most `most` tokens of the text that must come next. They are guesses,
  // because the model may split that text differently.
  std::vector<Token> Forced(size_t most);

 private:
  using State = Automaton::State;

  // Tokens that begin alike, so that a search can skip them together.
  struct Group {
    std::string prefix;  // One byte, or two if the first is a space, as it is in most tokens.
    std::string rests;   // What follows it in each token, joined.
    std::vector<std::pair<Token, uint32_t>> tokens;  // Each with the size of its rest.
  };

  bool IsPlanned(Token token) const { return !plan_.empty() && token == plan_.front(); }
  bool IsEnd(Token token) const;
  std::string Decode(std::span<const Token> tokens) const;
  std::vector<Token> Encode(std::string_view text) const;
  bool MayEnter(State next);
  bool ClosesWithin(State state, size_t tokens) const;
  void PlanClosing();
  void GroupTokens(size_t count);

  std::shared_ptr<const Grammar> grammar_;
  const Tokenizer& tokenizer_;
  std::map<Token, std::string> markers_;
  bool has_markup_;
  Automaton automaton_;
  State state_ = Automaton::kStart;

  size_t tokens_left_;
  bool hurried_ = false;
  std::vector<Token> plan_;
  std::map<State, bool> closes_in_time_;  // For the states one token ahead.

  std::vector<Group> groups_;  // A model that keeps to the grammar never needs these two.
  std::vector<Token> ends_;
};

// A JSON schema, compiled to a grammar. docs/json.md lists the keywords.
// Immutable and cheap to copy, so threads may share one.
class JsonSchema {
 public:
  // A function's arguments are an object, which Python writes as (name=value).
  enum class Form : uint8_t { kValue, kArguments, kPythonArguments };

  // A keyword that would not be enforced is an Error that names it. So is a schema that no value
  // satisfies.
  explicit JsonSchema(const json::Value& schema, Form form = Form::kValue);

  static JsonSchema Parse(Bytes text);
  static JsonSchema AnyObject();

  const std::shared_ptr<const Grammar>& grammar() const { return grammar_; }

 private:
  std::shared_ptr<const Grammar> grammar_;
};

// Whether a function or an argument can be called this without quotes.
bool IsName(std::string_view text);

}  // namespace ullm

#endif  // ULLM_GENERATE_CONSTRAINT_H_
