#include "ullm/generate/constraint.h"

#include <algorithm>
#include <limits>

#include "ullm/base/error.h"

namespace ullm {

// More bytes than text has for each token. It bounds the text that is encoded to count tokens.
constexpr size_t kGenerousTokenBytes = 16;

Constraint::Constraint(std::shared_ptr<const Grammar> grammar, const Tokenizer& tokenizer,
                       size_t most_tokens, std::string_view markup)
    : grammar_(std::move(grammar)),
      tokenizer_(tokenizer),
      has_markup_(!markup.empty()),
      automaton_(*grammar_),
      tokens_left_(most_tokens) {
  for (const Token token : Encode(markup)) {
    if (tokenizer.Decode(token, false).empty()) markers_[token] = tokenizer.Spell(token);
  }
  if (!ClosesWithin(state_, tokens_left_)) tokens_left_ = std::numeric_limits<size_t>::max();
  PlanClosing();
}

bool Constraint::Allows(Token token) {
  if (IsEnd(token)) return automaton_.IsComplete(state_);
  if (IsPlanned(token)) return true;
  const std::string text = Decode({&token, 1});
  const State next = text.empty() ? Automaton::kDead : automaton_.Next(state_, text);
  if (MayEnter(next)) return true;
  hurried_ |= next != Automaton::kDead;
  return false;
}

std::vector<Token> Constraint::Allowed(size_t count) {
  if (groups_.empty()) GroupTokens(count);
  std::vector<Token> allowed;
  if (!plan_.empty()) allowed.push_back(plan_.front());
  for (const Group& group : groups_) {
    const State begun = automaton_.Next(state_, group.prefix);
    if (begun == Automaton::kDead) continue;
    const char* rest = group.rests.data();
    for (const auto& [token, size] : group.tokens) {
      const State next = automaton_.Next(begun, {std::exchange(rest, rest + size), size});
      if (MayEnter(next) && !IsPlanned(token)) allowed.push_back(token);
    }
  }
  if (automaton_.IsComplete(state_)) allowed.insert(allowed.end(), ends_.begin(), ends_.end());
  if (allowed.empty()) {
    Fail(Fault::kUnsupported, "the model has no token for {}, which the schema needs next",
         Quote(automaton_.Closing(state_)));
  }
  return allowed;
}

void Constraint::Accept(Token token) {
  if (tokenizer_.IsEnd(token)) return;
  state_ = automaton_.Trim(automaton_.Next(state_, Decode({&token, 1})));
  --tokens_left_;
  closes_in_time_.clear();
  if (IsPlanned(token)) {
    plan_.erase(plan_.begin());
  } else {
    PlanClosing();
  }
}

std::vector<Token> Constraint::Forced(size_t most) {
  std::string text;
  for (State state = state_; text.size() / kGenerousTokenBytes < most;) {
    const std::optional<char> byte = automaton_.ForcedByte(state);
    if (!byte) break;
    text += *byte;
    state = automaton_.Next(state, {&*byte, 1});
  }
  std::vector<Token> tokens = Encode(text);
  tokens.resize(std::min(tokens.size(), most));
  return tokens;
}

bool Constraint::IsEnd(Token token) const {
  return tokenizer_.IsEnd(token) || (has_markup_ && Decode({&token, 1}).empty());
}

std::string Constraint::Decode(std::span<const Token> tokens) const {
  std::string text;
  for (const Token token : tokens) {
    text += markers_.contains(token) ? markers_.at(token) : tokenizer_.Decode(token, false);
  }
  return text;
}

std::vector<Token> Constraint::Encode(std::string_view text) const {
  return tokenizer_.EncodeSpecial(
      text, [&](size_t) { return has_markup_; }, {}, kOrdinaryToken);
}

// Whether one more token may lead to this state.
bool Constraint::MayEnter(State next) {
  if (next == Automaton::kDead || tokens_left_ == 0) return false;
  if (automaton_.ClosingSize(next) < tokens_left_) return true;
  const auto [entry, is_new] = closes_in_time_.try_emplace(next);
  if (is_new) entry->second = ClosesWithin(next, tokens_left_ - 1);
  return entry->second;
}

// The text is encoded only if it would not fit at a token for each byte.
bool Constraint::ClosesWithin(State state, size_t tokens) const {
  const size_t size = automaton_.ClosingSize(state);
  if (size <= tokens) return true;
  if (size / kGenerousTokenBytes > tokens) return false;
  const std::string closing = automaton_.Closing(state);
  const std::vector<Token> encoded = Encode(closing);
  return encoded.size() <= tokens && Decode(encoded) == closing;
}

// The rest of a text may take more tokens when it is encoded alone, so the tokens that were found
// to fit are kept, and the next of them is always allowed.
void Constraint::PlanClosing() {
  plan_.clear();
  if (automaton_.ClosingSize(state_) <= tokens_left_) return;
  plan_ = Encode(automaton_.Closing(state_));
}

void Constraint::GroupTokens(size_t count) {
  constexpr size_t kBytes = 256;
  groups_.resize(2 * kBytes);
  for (Token token = 0; std::cmp_less(token, count); ++token) {
    if (IsEnd(token)) {
      ends_.push_back(token);
    } else if (const std::string text = Decode({&token, 1}); !text.empty()) {
      const size_t spaces = text.size() > 1 && text[0] == ' ' ? 1 : 0;
      Group& group = groups_[spaces * kBytes + static_cast<uint8_t>(text[spaces])];
      if (group.tokens.empty()) group.prefix = text.substr(0, spaces + 1);
      group.tokens.emplace_back(token, text.size() - group.prefix.size());
      group.rests.append(text, group.prefix.size());
    }
  }
  std::erase_if(groups_, [](const Group& group) { return group.tokens.empty(); });
}

}  // namespace ullm
