#include "ullm/generate/continuation.h"

#include <algorithm>
#include <utility>

#include "platform/platform.h"

namespace ullm {

Continuation::Continuation(Session& session, const Tokenizer& tokenizer, Sampler& sampler,
                           const StopRules& rules, const Callbacks& callbacks, Manner manner)
    : session_(session),
      tokenizer_(tokenizer),
      sampler_(sampler),
      rules_(rules),
      callbacks_(callbacks),
      manner_(std::move(manner)),
      stops_(rules.texts) {}

StopReason Continuation::Run(std::span<const Token> prompt) {
  const double start = platform::MonotonicSeconds();
  const auto logits = ReadPrompt(prompt);
  const double prompted = platform::MonotonicSeconds();
  outcome_.reason = logits ? Extend(*logits) : StopReason::kCancelled;
  outcome_.prompt.seconds += prompted - start;
  outcome_.generation.seconds += platform::MonotonicSeconds() - prompted;
  return outcome_.reason;
}

Outcome Continuation::Finish() && {
  Emit(stops_.Push(characters_.Finish()));
  Emit(stops_.Finish());
  return std::move(outcome_);
}

// The logits after the prompt, or nothing if it was cancelled.
std::optional<std::span<const float>> Continuation::ReadPrompt(std::span<const Token> prompt) {
  std::span<const float> logits;
  for (size_t done = 0;;) {
    if (callbacks_.on_progress) callbacks_.on_progress(done, prompt.size());
    if (done == prompt.size()) return logits;
    if (Cancelled()) return std::nullopt;

    const auto batch = prompt.subspan(done, std::min(session_.batch(), prompt.size() - done));
    done += batch.size();
    if (done < prompt.size()) {
      session_.Feed(batch);
    } else {
      logits = session_.Eval(batch);
    }
    outcome_.prompt.tokens += batch.size();
  }
}

StopReason Continuation::Extend(std::span<const float> logits) {
  if (rules_.max_tokens == 0) return StopReason::kMaxTokens;
  while (true) {
    const Token token =
        sampler_.Sample(logits, manner_.penalizes_prompt ? session_.tokens() : tokens());
    if (!rules_.ignore_ends && manner_.is_end(token)) return StopReason::kEndToken;

    outcome_.tokens.push_back(token);
    Emit(stops_.Push(characters_.Push(tokenizer_.Decode(token, manner_.starts_text))));
    manner_.starts_text = token == tokenizer_.vocabulary().bos;

    if (stops_.stopped()) return StopReason::kStopText;
    if (tokens().size() == rules_.max_tokens) return StopReason::kMaxTokens;
    if (Cancelled()) return StopReason::kCancelled;
    if (session_.tokens().size() == session_.context()) return StopReason::kContextFull;
    logits = session_.Eval({&token, 1});
    ++outcome_.generation.tokens;
  }
}

void Continuation::Emit(std::string_view text) {
  if (text.empty()) return;
  outcome_.text += text;
  if (callbacks_.on_text) callbacks_.on_text(text);
}

}  // namespace ullm
