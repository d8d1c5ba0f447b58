#ifndef ULLM_MODEL_SESSION_H_
#define ULLM_MODEL_SESSION_H_

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ullm/kernels/kernels.h"
#include "ullm/model/model.h"

namespace ullm {

enum class KvType : uint8_t { kF32, kQ8 };

struct SessionOptions {
  size_t context = 0;                // 0: the model's own, up to a size that suits old machines.
  int threads = 0;                   // 0: one for each CPU.
  const Kernels* kernels = nullptr;  // Null: the best that this CPU has.
  std::optional<KvType> kv;          // Unset: compact if the model is quantised.
};

// What a session with these options would come to.
struct SessionPlan {
  size_t context;
  KvType kv;
  uint64_t kv_bytes;  // When the context is full.
  uint64_t scratch_bytes;
};

SessionPlan PlanSession(const Checkpoint& checkpoint, const SessionOptions& options);

// One sequence of tokens on a model: its KV cache, and the forward pass that extends it.
class Session {
 public:
  // Tokens go through the model this many at a time. A caller that shows progress, or can be
  // cancelled, loses no speed by feeding that many.
  static constexpr size_t kBatch = 64;

  using LogitsCallback = std::function<void(size_t index, std::span<const float> logits)>;

  // `model` must outlive the session.
  Session(const Model& model, const SessionOptions& options);

  // Each of these appends `tokens`. If they do not fit, or one is out of range, it throws and
  // appends none. Logits are the same whatever the thread count. Ones that are not finite are an
  // Error.

  // Returns the logits after the last token, which hold until the next call.
  std::span<const float> Eval(std::span<const Token> tokens);
  // Skips the classifier.
  void Feed(std::span<const Token> tokens);
  // Gives the logits after every token.
  void EvalEach(std::span<const Token> tokens, const LogitsCallback& callback);

  // Forgets all but the first `count` tokens.
  void Truncate(size_t count);

  std::span<const Token> tokens() const;
  size_t context() const;
  int threads() const;  // Fewer than asked for if the system would not make them.
  KvType kv_type() const;
  const Kernels& kernels() const;
  const Model& model() const;
};

}  // namespace ullm

#endif  // ULLM_MODEL_SESSION_H_
