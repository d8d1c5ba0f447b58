#include "ullm/chat/conversation.h"

#include <algorithm>
#include <utility>

#include "platform/platform.h"
#include "ullm/base/error.h"
#include "ullm/chat/transcript.h"
#include "ullm/generate/continuation.h"

namespace ullm::inline old {
namespace {

// A pause before a reply is better than one just after it has begun.
constexpr size_t kRoomForReply = 64;

void Append(std::vector<Token>& tokens, std::span<const Token> more) {
  tokens.insert(tokens.end(), more.begin(), more.end());
}

}  // namespace

Conversation::Conversation(Session& session, const Tokenizer& tokenizer, Layout layout)
    : session_(&session),
      tokenizer_(&tokenizer),
      layout_(tokenizer, layout, platform::UnixSeconds()) {}

Outcome Conversation::Say(std::string_view message, Sampler& sampler, const StopRules& rules,
                          const Callbacks& callbacks) {
  CheckFits(message);
  if (unanswered()) {
    messages_.pop_back();
    tokens_.resize(turn_start_);
  }
  messages_.push_back({std::string(kUserRole), std::string(message)});
  turn_start_ = tokens_.size();
  if (!tokens_.empty()) Append(tokens_, layout_.NextTurn(message));
  return Answer(sampler, rules, callbacks);
}

Outcome Conversation::Retry(Sampler& sampler, const StopRules& rules, const Callbacks& callbacks) {
  if (messages_.empty()) Fail(Fault::kArgument, "there is no message to answer again");
  CheckFits(messages_[2 * (turns() - 1)].content);
  if (!unanswered()) {
    messages_.pop_back();
    tokens_.resize(reply_start_);
  }
  return Answer(sampler, rules, callbacks);
}

void Conversation::SetSystem(std::string text) {
  system_ = std::move(text);
  DiscardTokens();
}

void Conversation::Reset() {
  messages_.clear();
  forgotten_ = 0;
  DiscardTokens();
}

void Conversation::Load(std::vector<Message> messages) {
  CheckTranscript(messages);
  Reset();
  system_.reset();
  if (!messages.empty() && messages.front().role == kSystemRole) {
    system_ = std::move(messages.front().content);
    messages.erase(messages.begin());
  }
  messages_ = std::move(messages);
}

std::vector<Message> Conversation::Transcript() const { return WithSystem(messages_); }

size_t Conversation::context_used() const {
  if (messages_.empty()) return 0;
  const size_t size = tokens_.empty() ? RenderFrom(forgotten_).size() : tokens_.size();
  return std::min(size, session_->context());
}

std::vector<Message> Conversation::WithSystem(std::span<const Message> messages) const {
  std::vector<Message> all;
  if (system_) all.push_back({std::string(kSystemRole), *system_});
  all.insert(all.end(), messages.begin(), messages.end());
  return all;
}

std::vector<Token> Conversation::RenderFrom(size_t turn) const {
  return layout_.Render(WithSystem(std::span(messages_).subspan(2 * turn)));
}

void Conversation::CheckFits(std::string_view message) const {
  const Message alone = {std::string(kUserRole), std::string(message)};
  const size_t size = layout_.Render(WithSystem({&alone, 1})).size();
  if (size == 0) Fail(Fault::kArgument, "there is nothing to continue; give a message");
  if (size > session_->context()) {
    Fail(Fault::kContextFull,
         "the message has {} tokens with the system prompt, and the context holds {}", size,
         session_->context());
  }
}

// Whatever is kept must be evaluated again, so the old turns get only half of the room that the
// last one leaves, and many turns pass before the next time. Returns whether any could go.
bool Conversation::ForgetOldTurns(size_t reply_size, const Callbacks& callbacks) {
  const size_t last = turns() - 1;
  if (forgotten_ == last) return false;
  const size_t least = RenderFrom(last).size();
  const size_t context = session_->context();
  const size_t budget = least + (context - std::min(context, least + reply_size)) / 2;

  size_t first = last;
  for (size_t low = forgotten_ + 1; low < first;) {
    const size_t middle = low + (first - low) / 2;
    if (RenderFrom(middle).size() <= budget) {
      first = middle;
    } else {
      low = middle + 1;
    }
  }

  DiscardTokens();
  const size_t dropped = first - std::exchange(forgotten_, first);
  tokens_ = RenderFrom(first);
  if (callbacks.on_forget) callbacks.on_forget(dropped);
  return true;
}

// Leaves the session in agreement with the conversation and `reply`, and returns what it lacks.
std::vector<Token> Conversation::Rewind(std::span<const Token> reply) {
  std::vector<Token> wanted = tokens_;
  Append(wanted, reply);
  const auto news = ullm::Rewind(*session_, wanted);
  return {news.begin(), news.end()};
}

Outcome Conversation::Answer(Sampler& sampler, const StopRules& rules, const Callbacks& callbacks) {
  const size_t context = session_->context();
  if (tokens_.empty()) tokens_ = RenderFrom(forgotten_);
  if (tokens_.size() + std::min({kRoomForReply, context / 8, rules.max_tokens}) > context) {
    ForgetOldTurns(0, callbacks);
  }

  // A penalty on the prompt would fall on the user's words, and on the token that ends a turn.
  Continuation reply(*session_, *tokenizer_, sampler, rules, callbacks,
                     {.is_end = [&](Token token) { return layout_.EndsReply(token); },
                      .starts_text = layout_.ReplyStartsText(),
                      .penalizes_prompt = false});
  while (reply.Run(Rewind(reply.tokens())) == StopReason::kContextFull) {
    const size_t size = reply.tokens().size();
    if (!ForgetOldTurns(size, callbacks) || tokens_.size() + size > context) break;
  }

  Outcome outcome = std::move(reply).Finish();
  if (outcome.reason != StopReason::kCancelled || !outcome.tokens.empty()) Record(outcome);
  return outcome;
}

void Conversation::Record(const Outcome& reply) {
  messages_.push_back({std::string(kAssistantRole), reply.text});
  // The tokens run on into the stop string, which is no part of the reply.
  if (reply.reason == StopReason::kStopText) return DiscardTokens();
  reply_start_ = tokens_.size();
  Append(tokens_, reply.tokens);
  Append(tokens_, layout_.CloseReply());
}

void Conversation::DiscardTokens() {
  tokens_.clear();
  turn_start_ = 0;
  reply_start_ = 0;
}

}  // namespace ullm::inline old
