#ifndef ULLM_MODEL_SESSION_H_
#define ULLM_MODEL_SESSION_H_

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "ullm/kernels/kernels.h"
#include "ullm/model/kv_cache.h"
#include "ullm/model/model.h"
#include "ullm/model/plan.h"

namespace ullm {

class ForwardPass;

// One sequence of tokens on a model: its KV cache, and the forward pass that extends it.
class Session {
 public:
  using LogitsCallback = std::function<void(size_t index, std::span<const float> logits)>;

  // `model` must outlive the session.
  Session(const Model& model, const SessionOptions& options);
  Session(Session&&) noexcept;
  ~Session();

  // Each of these appends `tokens`, or throws and appends none: when they do not fit, when one is
  // out of range, or when a logit is not finite. Logits are the same whatever the thread count.

  // Returns the logits after the last token, which hold until the next call.
  std::span<const float> Eval(std::span<const Token> tokens);
  // Skips the classifier.
  void Feed(std::span<const Token> tokens);
  // Gives the logits after every token.
  void EvalEach(std::span<const Token> tokens, const LogitsCallback& callback);

  // Forgets all but the first `count` tokens.
  void Truncate(size_t count);

  std::span<const Token> tokens() const { return tokens_; }
  size_t context() const { return plan_.context; }
  // Tokens go through the model this many at a time. A caller that shows progress, or can be
  // cancelled, loses no speed by feeding that many.
  size_t batch() const { return plan_.batch; }
  int threads() const;  // Fewer than asked for if the system would not make them.
  KvType kv_type() const { return plan_.kv; }
  const Kernels& kernels() const { return *plan_.kernels; }
  const Model& model() const { return *model_; }

 private:
  void Check(std::span<const Token> tokens) const;
  void Append(std::span<const Token> tokens, size_t first_wanted, const LogitsCallback& callback);

  const Model* model_;
  SessionPlan plan_;
  KvCache cache_;
  std::unique_ptr<ForwardPass> forward_;
  std::vector<Token> tokens_;
};

}  // namespace ullm

#endif  // ULLM_MODEL_SESSION_H_
