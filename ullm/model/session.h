#ifndef ULLM_MODEL_SESSION_H_
#define ULLM_MODEL_SESSION_H_

#include <memory>
#include <span>

#include "ullm/kernels/kernels.h"
#include "ullm/model/model.h"
#include "ullm/model/plan.h"
#include "ullm/model/sequence.h"

namespace ullm {

class ForwardPass;

// One sequence of tokens on a model, and the forward pass that extends it.
class Session {
 public:
  // `model` must outlive the session.
  Session(const Model& model, const SessionOptions& options);
  Session(Session&&) noexcept;
  ~Session();

  // Each of these appends `tokens`. It throws, and truncates to the tokens that were there, when
  // they do not fit, when one is out of range, or when a logit is not finite. Logits are the same
  // whatever the thread count and however the tokens are divided between calls.

  // Returns the logits after the last token, which hold until the next call.
  std::span<const float> Eval(std::span<const Token> tokens);
  // Skips the classifier.
  void Feed(std::span<const Token> tokens);
  // Gives the logits after every token.
  void EvalEach(std::span<const Token> tokens, const LogitsCallback& callback);

  // Sequence describes these two. Either may keep fewer tokens than asked: look at tokens().
  void Truncate(size_t count) { sequence_.Truncate(count); }
  void Discard(size_t first, size_t count) { sequence_.Discard(first, count); }

  std::span<const Token> tokens() const { return sequence_.tokens(); }
  Sequence& sequence() { return sequence_; }
  const Sequence& sequence() const { return sequence_; }

  size_t context() const { return plan_.context; }
  // Tokens go through the model this many at a time. A caller that shows progress, or can be
  // cancelled, loses no speed by feeding that many.
  size_t batch() const { return plan_.batch; }
  int threads() const;  // Fewer than asked for if the system would not make them.
  KvType kv_type() const { return plan_.kv; }
  const Kernels& kernels() const { return *plan_.kernels; }
  const Model& model() const { return *model_; }

 private:
  void Append(std::span<const Token> tokens, size_t first_wanted, const LogitsCallback& callback);

  const Model* model_;
  SessionPlan plan_;
  Sequence sequence_;
  std::unique_ptr<ForwardPass> forward_;
};

}  // namespace ullm

#endif  // ULLM_MODEL_SESSION_H_
