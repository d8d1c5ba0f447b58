#include "ullm/generate/generator.h"

#include <algorithm>
#include <utility>

#include "platform/platform.h"
#include "ullm/generate/json_schema/schema.h"
#include "ullm/generate/prompt.h"
#include "ullm/generate/sampler.h"

namespace ullm {

Generator::Generator(Session& session, const Tokenizer& tokenizer, Speculator& speculator,
                     const Request& request, const TextFormat& format, bool penalizes_prompt)
    : session_(session),
      tokenizer_(tokenizer),
      speculator_(speculator),
      request_(request),
      penalizes_prompt_(penalizes_prompt),
      stream_(tokenizer, format, request) {}

StopReason Generator::Continue(std::vector<Token> prompt) {
  const double start = platform::MonotonicSeconds();
  text_ = std::move(prompt);
  const auto unread = Rewind(session_, text_);
  if (tokens().empty()) {
    outcome_.prompt_tokens = text_.size();
    outcome_.cached_tokens = text_.size() - unread.size();
  }
  if (request_.schema != nullptr && constraint_ == nullptr) {
    const size_t most = std::min(request_.stop.max_tokens, session_.context() + 1 - text_.size());
    constraint_ = MakeJsonConstraint(*request_.schema, tokenizer_, most);
  }
  std::span<const float> logits;
  outcome_.prompt.tokens += Prefill(session_, unread, request_.callbacks, &logits);
  const double prompted = platform::MonotonicSeconds();
  outcome_.prompt.seconds += prompted - start;

  if (logits.empty()) return outcome_.reason = StopReason::kCancelled;
  if (request_.stop.max_tokens == 0) return outcome_.reason = StopReason::kMaxTokens;
  std::optional<StopReason> reason = Step(logits);
  while (!reason) reason = Pass();
  outcome_.generation.seconds += platform::MonotonicSeconds() - prompted;
  return outcome_.reason = *reason;
}

Outcome Generator::Finish() && {
  outcome_.text = std::move(stream_).Finish();
  return std::move(outcome_);
}

// Evaluates the last token and the guesses after it together, and keeps the guesses that were
// right.
std::optional<StopReason> Generator::Pass() {
  const size_t known = text_.size();
  const size_t room = std::min({speculator_.most(), session_.context() - known,
                                request_.stop.max_tokens - tokens().size() - 1});
  const bool constrained = constraint_ != nullptr && room > 0;
  const auto forced = constrained ? constraint_->Forced(room) : std::vector<Token>();
  speculator_.Draft(text_, forced, room);
  const std::vector<Token> batch(text_.begin() + static_cast<ptrdiff_t>(known - 1), text_.end());
  text_.resize(known);

  const double start = platform::MonotonicSeconds();
  std::optional<StopReason> reason;
  size_t kept = 1;
  session_.EvalEach(batch, [&](size_t i, std::span<const float> logits) {
    if (i == 0) speculator_.RecordPass(batch.size() - 1, platform::MonotonicSeconds() - start);
    if (i >= kept) return;
    reason = Step(logits);
    if (reason) return;
    speculator_.Observe(i, text_.back());
    if (kept < batch.size() && batch[kept] == text_.back()) ++kept;
  });
  session_.Truncate(known - 1 + kept);

  ++outcome_.passes;
  outcome_.guessed += kept - 1;
  outcome_.generation.tokens += kept;
  return reason;
}

// Adds one token to the text, unless it is an end token.
std::optional<StopReason> Generator::Step(std::span<const float> logits) {
  const Token token = Sample(logits);
  const bool ignores_ends = request_.stop.ignore_ends && constraint_ == nullptr;
  if (!ignores_ends && EndsText(tokenizer_, token)) return StopReason::kEndToken;

  text_.push_back(token);
  outcome_.tokens.push_back(token);
  if (const auto reason = stream_.Push(token)) {
    const bool is_end_token =
        reason == StopReason::kEndToken && tokenizer_.Decode(token, false).empty();
    if (is_end_token) outcome_.tokens.pop_back();
    return reason;
  }
  if (tokens().size() == request_.stop.max_tokens) return StopReason::kMaxTokens;
  if (constraint_ != nullptr) {
    constraint_->Accept(token);
    if (constraint_->Finished()) return StopReason::kEndToken;
  }
  if (request_.callbacks.Cancelled()) return StopReason::kCancelled;
  if (text_.size() > session_.context()) return StopReason::kContextFull;
  return std::nullopt;
}

// Most samples are allowed, so the whole vocabulary is checked only after one that is not.
Token Generator::Sample(std::span<const float> logits) {
  const auto history = penalizes_prompt_ ? std::span<const Token>(text_) : tokens();
  const Token token = request_.sampler.Sample(logits, history);
  if (constraint_ == nullptr || constraint_->Allows(token)) return token;
  return request_.sampler.SampleAmong(constraint_->Allowed(logits.size()), logits, history);
}

}  // namespace ullm
