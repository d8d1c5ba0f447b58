#include "ullm/model/sequence_batch.h"

namespace ullm {

SequenceBatch::SequenceBatch(const Model& model, const SessionOptions& options, size_t count)
    : plan_(PlanSession(model.checkpoint(), options)), forward_(model, plan_, options.threads) {
  if (count == 0 || count > kSmallestBatch) {
    Fail(Fault::kArgument, "a batch has 1 to {} sequences, not {}", kSmallestBatch, count);
  }
  for (size_t i = 0; i < count; ++i) sequences_.emplace_back(model.checkpoint(), plan_);
}

void SequenceBatch::Step(std::span<const Token> tokens, const LogitsCallback& callback) {
  if (tokens.size() != sequences_.size()) Fail(Fault::kArgument, "each sequence needs one token");
  for (size_t i = 0; i < tokens.size(); ++i) sequences_[i].CheckFits(tokens.subspan(i, 1));
  for (size_t i = 0; i < tokens.size(); ++i) sequences_[i].Extend(tokens.subspan(i, 1));
  forward_.Forward(sequences_, 1, 0, callback);
}

}  // namespace ullm
