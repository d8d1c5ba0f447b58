#include "ullm/model/session.h"

#include <algorithm>
#include <cmath>

#include "ullm/base/error.h"
#include "ullm/model/forward.h"

namespace ullm {
namespace {

[[noreturn]] void RefuseDamaged(const Model& model) {
  const std::string& path = model.checkpoint().path;
  Fail(Fault::kNumeric,
       "{}: it gives NaN or infinite logits, so its weights are damaged; download or convert it "
       "again",
       path.empty() ? "the model" : path);
}

}  // namespace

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

void Session::Check(std::span<const Token> tokens) const {
  if (tokens.size() > context() - sequence_.tokens().size()) {
    Fail(Fault::kContextFull, "{} tokens do not fit in a context of {}",
         sequence_.tokens().size() + tokens.size(), context());
  }
  const size_t vocab = model_->shape().vocab;
  for (const Token token : tokens) {
    if (token < 0 || static_cast<size_t>(token) >= vocab) {
      Fail(Fault::kArgument, "there is no token {} in a vocabulary of {}", token, vocab);
    }
  }
}

void Session::Append(std::span<const Token> tokens, size_t first_wanted,
                     const LogitsCallback& callback) {
  Check(tokens);
  const size_t before = sequence_.tokens().size();
  const std::vector<Token> added(tokens.begin(), tokens.end());  // They may lie in the sequence.
  try {
    for (size_t done = 0; done < added.size(); done += plan_.batch) {
      const auto batch = std::span(added).subspan(done, std::min(plan_.batch, added.size() - done));
      const size_t wanted = std::clamp(first_wanted, done, done + batch.size()) - done;
      sequence_.Extend(batch);
      const size_t position = sequence_.origins()[before + done].position;
      forward_->Forward(batch, sequence_.cache(), before + done, position, wanted);

      for (size_t first = wanted; first < batch.size(); first += plan_.logit_batch) {
        const Range range = {first, std::min(batch.size(), first + plan_.logit_batch)};
        const Activations& logits = forward_->Classify(model_->checkpoint().classifier, range);
        for (size_t i = 0; i < range.size(); ++i) {
          if (!std::isfinite(kernels().peak(logits[i], logits.width()))) RefuseDamaged(*model_);
          callback(done + first + i, {logits[i], logits.width()});
        }
      }
    }
  } catch (...) {
    Truncate(before);
    throw;
  }
}

}  // namespace ullm
