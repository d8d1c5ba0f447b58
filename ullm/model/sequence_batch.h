#ifndef ULLM_MODEL_SEQUENCE_BATCH_H_
#define ULLM_MODEL_SEQUENCE_BATCH_H_

#include <span>
#include <vector>

#include "ullm/model/forward.h"

namespace ullm {

// Independent sequences that grow together, so that one pass over the weights serves them all.
class SequenceBatch {
 public:
  // `count` is at most kSmallestBatch. `model` must outlive the batch.
  SequenceBatch(const Model& model, const SessionOptions& options, size_t count);

  // Appends one token to each sequence, and gives the logits that a Session would for each.
  void Step(std::span<const Token> tokens, const LogitsCallback& callback);

 private:
  SessionPlan plan_;
  std::vector<Sequence> sequences_;
  ForwardPass forward_;
};

}  // namespace ullm

#endif  // ULLM_MODEL_SEQUENCE_BATCH_H_
