#include "ullm/generate/json_schema/json_constraint.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ullm/base/error.h"
#include "ullm/generate/json_schema/automaton.h"
#include "ullm/generate/json_schema/token_texts.h"

namespace ullm {
namespace {

using State = Automaton::State;

// More bytes than text has for each token. It bounds the text that is encoded to count tokens.
constexpr size_t kGenerousTokenBytes = 16;

class JsonConstraint : public Constraint {
 public:
  JsonConstraint(JsonSchema schema, const Tokenizer& tokenizer, size_t most_tokens)
      : schema_(std::move(schema)),
        tokenizer_(tokenizer),
        automaton_(schema_.grammar()),
        tokens_left_(most_tokens) {
    if (!ClosesWithin(state_, tokens_left_)) tokens_left_ = std::numeric_limits<size_t>::max();
    PlanClosing();
  }

  bool Allows(Token token) override {
    if (tokenizer_.IsEnd(token)) return automaton_.IsComplete(state_);
    if (IsPlanned(token)) return true;
    const std::string text = tokenizer_.Decode(token, false);
    return !text.empty() && MayEnter(automaton_.Next(state_, text));
  }

  std::vector<Token> Allowed(size_t count) override {
    if (!texts_) texts_.emplace(tokenizer_, count);
    std::vector<Token> allowed;
    if (!plan_.empty()) allowed.push_back(plan_.front());
    for (const TokenTexts::Group& group : texts_->groups()) {
      const State begun = automaton_.Next(state_, group.prefix);
      if (begun == Automaton::kDead) continue;
      for (const Token token : group.tokens) {
        std::string_view rest = (*texts_)[token];
        rest.remove_prefix(group.prefix.size());
        if (MayEnter(automaton_.Next(begun, rest)) && !IsPlanned(token)) allowed.push_back(token);
      }
    }
    if (automaton_.IsComplete(state_)) {
      allowed.insert(allowed.end(), texts_->ends().begin(), texts_->ends().end());
    }
    if (allowed.empty()) {
      Fail(Fault::kUnsupported, "the model has no token for {}, which the schema needs next",
           Quote(automaton_.Closing(state_)));
    }
    return allowed;
  }

  void Accept(Token token) override {
    if (tokenizer_.IsEnd(token)) return;
    state_ = automaton_.Trim(automaton_.Next(state_, tokenizer_.Decode(token, false)));
    --tokens_left_;
    closes_in_time_.clear();
    if (IsPlanned(token)) {
      plan_.erase(plan_.begin());
    } else {
      PlanClosing();
    }
  }

  bool Finished() const override { return !automaton_.CanContinue(state_); }

  std::vector<Token> Forced(size_t most) override {
    std::string text;
    for (State state = state_; text.size() / kGenerousTokenBytes < most;) {
      const std::optional<char> byte = automaton_.ForcedByte(state);
      if (!byte) break;
      text += *byte;
      state = automaton_.Next(state, {&*byte, 1});
    }
    std::vector<Token> tokens = tokenizer_.Encode(text, false);
    tokens.resize(std::min(tokens.size(), most));
    return tokens;
  }

 private:
  bool IsPlanned(Token token) const { return !plan_.empty() && token == plan_.front(); }

  // Whether one more token may lead to this state.
  bool MayEnter(State next) {
    if (next == Automaton::kDead || tokens_left_ == 0) return false;
    if (automaton_.ClosingSize(next) < tokens_left_) return true;
    const auto [entry, is_new] = closes_in_time_.try_emplace(next);
    if (is_new) entry->second = ClosesWithin(next, tokens_left_ - 1);
    return entry->second;
  }

  // The text is encoded only if it would not fit at a token for each byte.
  bool ClosesWithin(State state, size_t tokens) const {
    const size_t size = automaton_.ClosingSize(state);
    if (size <= tokens) return true;
    if (size / kGenerousTokenBytes > tokens) return false;
    const std::string closing = automaton_.Closing(state);
    const std::vector<Token> encoded = tokenizer_.Encode(closing, false);
    return encoded.size() <= tokens && tokenizer_.Decode(encoded, false) == closing;
  }

  // The rest of a text may take more tokens when it is encoded alone, so the tokens that were found
  // to fit are kept, and the next of them is always allowed.
  void PlanClosing() {
    plan_.clear();
    if (automaton_.ClosingSize(state_) <= tokens_left_) return;
    plan_ = tokenizer_.Encode(automaton_.Closing(state_), false);
  }

  JsonSchema schema_;
  const Tokenizer& tokenizer_;
  Automaton automaton_;
  State state_ = Automaton::kStart;

  size_t tokens_left_;
  std::vector<Token> plan_;
  std::map<State, bool> closes_in_time_;  // For the states one token ahead.

  std::optional<TokenTexts> texts_;  // A model that keeps to the schema never needs them.
};

}  // namespace

std::unique_ptr<Constraint> MakeJsonConstraint(const JsonSchema& schema, const Tokenizer& tokenizer,
                                               size_t most_tokens) {
  return std::make_unique<JsonConstraint>(schema, tokenizer, most_tokens);
}

}  // namespace ullm
