#include "ullm/generate/generation.h"

#include <algorithm>
#include <utility>

#include "platform/platform.h"

namespace ullm {

bool EndsText(const Tokenizer& tokenizer, Token token) {
  return token != kNoToken && (token == tokenizer.vocabulary().bos || tokenizer.IsEnd(token));
}

Generation::Generation(Transformer& transformer, KvCache& cache, const Tokenizer& tokenizer,
                       Speculator& speculator, PromptTokens prompt, GenerationOptions options)
    : transformer_(transformer),
      cache_(cache),
      tokenizer_(tokenizer),
      speculator_(speculator),
      options_(std::move(options)),
      sampler_(options_.sampling, transformer.kernels(), options_.logit_bias),
      stream_(tokenizer, prompt.format, options_.stop, std::move(options_.calls)) {
  for (const auto& [token, addend] : options_.logit_bias) transformer.model().shape().Check(token);
  // Log probabilities need every row.
  if (!options_.top_log_probabilities &&
      Shortlist::Suits(transformer.model().checkpoint(), options_.sampling, options_.logit_bias)) {
    shortlist_.emplace(transformer);
  }
  BeginReading(std::move(prompt));
  outcome_.seed = sampler_.options().seed;
  outcome_.prompt_tokens = text_.size();
  outcome_.cached_tokens = cache_.size();
}

Delta Generation::Next() {
  const double start = platform::MonotonicSeconds();
  Timing& timing = is_reading_ ? outcome_.prompt : outcome_.generation;
  std::optional<StopReason> reason = is_reading_ ? Read() : Write();
  timing.seconds += platform::MonotonicSeconds() - start;

  if (reason == StopReason::kContextFull && options_.shorten) {
    PromptTokens shorter = options_.shorten(outcome_.tokens.size());
    if (shorter.tokens.size() + outcome_.tokens.size() <= cache_.context()) {
      BeginReading(std::move(shorter));
      reason.reset();
    }
  }
  return Deliver(reason);
}

void Generation::BeginReading(PromptTokens prompt) {
  outcome_.forgotten_turns = prompt.forgotten_turns;
  text_ = std::move(prompt.tokens);
  text_.insert(text_.end(), outcome_.tokens.begin(), outcome_.tokens.end());
  cache_.Rewind(std::span(text_).first(text_.size() - 1));  // The last token's logits are needed.
  is_reading_ = true;
}

// Reads a batch of the prompt. The last batch also gives the first new token.
std::optional<StopReason> Generation::Read() {
  const auto batch =
      std::span(text_).subspan(cache_.size(), std::min(unread(), transformer_.plan().batch));
  outcome_.prompt.tokens += batch.size();
  if (batch.size() < unread()) {
    transformer_.Feed(cache_, batch);
    return std::nullopt;
  }
  is_reading_ = false;
  std::optional<StopReason> reason = StopReason::kMaxTokens;
  Evaluate(batch, batch.size() - 1, [&](size_t row, std::span<const float> logits) {
    if (options_.stop.max_tokens > 0) reason = Step(row, logits);
  });
  return reason;
}

// As Transformer::Eval, for one batch. With a shortlist the logits are empty.
void Generation::Evaluate(std::span<const Token> tokens, size_t first_wanted,
                          const LogitsCallback& callback) {
  if (!shortlist_) return transformer_.Eval(cache_, tokens, first_wanted, callback);
  const Extension extension = {&cache_, tokens};
  transformer_.Forward({&extension, 1}, {.first_wanted = first_wanted});
  shortlist_->Estimate({first_wanted, tokens.size()});
  for (size_t row = first_wanted; row < tokens.size(); ++row) callback(row, {});
}

// Evaluates the last token and the guesses after it together, and keeps the guesses that were
// right.
std::optional<StopReason> Generation::Write() {
  const size_t known = text_.size();
  const size_t room = std::min({speculator_.most(), cache_.context() - known,
                                options_.stop.max_tokens - outcome_.tokens.size() - 1});
  const bool constrained = options_.constraint != nullptr && room > 0;
  const auto forced = constrained ? options_.constraint->Forced(room) : std::vector<Token>();
  speculator_.Draft(text_, forced, room);
  const std::vector<Token> batch(text_.begin() + static_cast<ptrdiff_t>(known - 1), text_.end());
  text_.resize(known);

  const double start = platform::MonotonicSeconds();
  std::optional<StopReason> reason;
  size_t kept = 1;
  Evaluate(batch, 0, [&](size_t i, std::span<const float> logits) {
    if (i == 0) speculator_.RecordPass(batch.size() - 1, platform::MonotonicSeconds() - start);
    if (i >= kept) return;
    reason = Step(i, logits);
    if (reason) return;
    speculator_.Observe(i, text_.back());
    if (kept < batch.size() && batch[kept] == text_.back()) ++kept;
  });
  cache_.Truncate(known - 1 + kept);

  ++outcome_.passes;
  outcome_.guessed += kept - 1;
  outcome_.generation.tokens += kept;
  return reason;
}

// Adds one token to the text, unless it is an end token.
std::optional<StopReason> Generation::Step(size_t row, std::span<const float> logits) {
  const Token token = Sample(row, logits);
  if (!options_.stop.ignore_ends && EndsText(tokenizer_, token)) return StopReason::kEndToken;
  const auto reason = stream_.Push(token);
  if (reason == StopReason::kEndToken && tokenizer_.Decode(token, false).empty()) return reason;

  text_.push_back(token);
  outcome_.tokens.push_back(token);
  sampler_.Accept(token);
  if (const auto top = options_.top_log_probabilities) {
    outcome_.log_probabilities.push_back(
        LogProbabilities(transformer_.kernels(), logits, token, *top));
  }
  if (reason) return reason;
  if (outcome_.tokens.size() == options_.stop.max_tokens) return StopReason::kMaxTokens;
  if (options_.constraint != nullptr) {
    options_.constraint->Accept(token);
    if (options_.constraint->Finished()) return StopReason::kEndToken;
  }
  if (text_.size() > cache_.context()) return StopReason::kContextFull;
  return std::nullopt;
}

// Most samples are allowed, so the whole vocabulary is checked only after one that is not.
Token Generation::Sample(size_t row, std::span<const float> logits) {
  const std::span<const Token> history = options_.penalizes_prompt ? text_ : outcome_.tokens;
  const auto among = [&](std::span<const Token> tokens) {
    return sampler_.SampleAmong(tokens, shortlist_ ? shortlist_->Logits(row, tokens) : logits,
                                history);
  };
  const Token token = shortlist_ ? among(shortlist_->Choose(row, text_, options_.logit_bias))
                                 : sampler_.Sample(logits, history);
  if (options_.constraint == nullptr || options_.constraint->Allows(token)) return token;
  return among(options_.constraint->Allowed(transformer_.model().shape().vocab));
}

Delta Generation::Deliver(std::optional<StopReason> reason) {
  if (reason && !std::exchange(done_, true)) {
    outcome_.reason = *reason;
    stream_.Finish();
  }
  Delta delta = stream_.Take();
  outcome_.text += delta.text;
  for (const ToolCallDelta& piece : delta.calls) {
    if (!piece.id.empty()) outcome_.calls.push_back({piece.id, piece.name, ""});
    outcome_.calls.back().arguments += piece.arguments;
  }
  if (reason && options_.constraint != nullptr) {
    outcome_.is_cut = reason != StopReason::kEndToken || options_.constraint->hurried();
  }
  // A call that was closed for lack of room may not be what the model meant.
  if (reason == StopReason::kEndToken && !outcome_.calls.empty()) {
    outcome_.reason = outcome_.is_cut ? StopReason::kMaxTokens : StopReason::kToolCalls;
  }
  return delta;
}

}  // namespace ullm
