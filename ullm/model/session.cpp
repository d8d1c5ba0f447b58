#include "ullm/model/session.h"

#include <algorithm>

#include "ullm/base/error.h"
#include "ullm/model/forward.h"

namespace ullm {

Session::Session(const Model& model, const SessionOptions& options)
    : model_(&model),
      plan_(PlanSession(model.checkpoint(), options)),
      sequence_(model.checkpoint(), plan_),
      forward_(std::make_unique<ForwardPass>(model, plan_, options.threads)) {
  for (const Blob& file : model.checkpoint().owners) {
    if (file.is_mapping) platform::PrefetchMapping(file.bytes.data(), file.bytes.size());
  }
}

Session::Session(Session&&) noexcept = default;
Session::~Session() = default;

int Session::threads() const { return forward_->threads(); }

std::span<const float> Session::Eval(std::span<const Token> tokens) {
  if (tokens.empty()) Fail(Fault::kArgument, "there are no tokens to evaluate");
  std::span<const float> last;
  Append(tokens, tokens.size() - 1, [&](size_t, std::span<const float> logits) { last = logits; });
  return last;
}

void Session::Feed(std::span<const Token> tokens) { Append(tokens, tokens.size(), {}); }

void Session::EvalEach(std::span<const Token> tokens, const LogitsCallback& callback) {
  Append(tokens, 0, callback);
}

void Session::Append(std::span<const Token> tokens, size_t first_wanted,
                     const LogitsCallback& callback) {
  sequence_.CheckFits(tokens);
  const size_t before = sequence_.tokens().size();
  const std::vector<Token> added(tokens.begin(), tokens.end());  // They may lie in the sequence.
  try {
    for (size_t done = 0; done < added.size(); done += plan_.batch) {
      const auto batch = std::span(added).subspan(done, std::min(plan_.batch, added.size() - done));
      const size_t wanted = std::clamp(first_wanted, done, done + batch.size()) - done;
      sequence_.Extend(batch);
      forward_->Forward(
          {&sequence_, 1}, batch.size(), wanted,
          [&](size_t i, std::span<const float> logits) { callback(done + i, logits); });
    }
  } catch (...) {
    Truncate(before);
    throw;
  }
}

}  // namespace ullm
