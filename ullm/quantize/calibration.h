// What `convert` learns by running a model: how to round it, which types suit it, and the tables
// that accelerate it.
#ifndef ULLM_QUANTIZE_CALIBRATION_H_
#define ULLM_QUANTIZE_CALIBRATION_H_

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "ullm/base/bytes.h"
#include "ullm/engine/engine.h"
#include "ullm/formats/checkpoint.h"
#include "ullm/formats/gguf/model.h"
#include "ullm/model/model.h"
#include "ullm/model/transformer.h"
#include "ullm/quantize/gptq.h"

namespace ullm {

// Read from an empty context. It begins with BOS if the model uses one.
using TokenSequence = std::vector<Token>;

inline constexpr size_t kLongestSequence = 512;
inline constexpr size_t kFewestCalibrationTokens = 64;
inline constexpr size_t kDefaultCalibrationTokens = 8192;

// How many of the `wanted` texts can be written together, sharing each pass over the weights.
inline size_t CountTogether(const RunPlan& plan, size_t wanted) {
  constexpr uint64_t kMostKvBytes = 192 << 20;
  return std::clamp<uint64_t>(std::min<uint64_t>(kMostKvBytes / plan.kv_bytes, wanted), 1,
                              kSmallestBatch);
}

// Reads one more of the tokens() of each text. Gives the logits of those that have no more.
template <class Text>
void ContinueTogether(Transformer& transformer, std::vector<KvCache>& caches,
                      const std::vector<Text>& texts, const LogitsCallback& callback) {
  while (caches.size() < texts.size()) caches.push_back(transformer.NewCache());
  std::vector<Extension> batch;
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::span<const Token> tokens = texts[i].tokens();
    caches[i].Rewind(tokens.first(tokens.size() - 1));
    batch.push_back({&caches[i], tokens.subspan(caches[i].size(), 1)});
  }
  transformer.Forward(batch);
  transformer.Logits({0, batch.size()}, [&](size_t i, std::span<const float> logits) {
    if (caches[i].size() == texts[i].tokens().size()) callback(i, logits);
  });
}

size_t CountTokens(std::span<const TokenSequence> sequences);

// `tokens`, after BOS if the model uses one.
TokenSequence StartSequence(const Vocabulary& vocabulary, std::span<const Token> tokens);

// Up to about `tokens` of `text`, from places spread over all of it. Too short a text is an Error.
std::vector<TokenSequence> ExcerptCalibrationText(const LoadedModel& loaded, std::string_view text,
                                                  size_t tokens);

// About `tokens` that the model samples from fixed seeds: prose, code and, if it has a chat
// template, conversations. They depend on the kernels, but not on the number of threads.
std::vector<TokenSequence> GenerateCalibrationText(const LoadedModel& loaded,
                                                   const RunOptions& options, size_t tokens,
                                                   const WorkProgress& on_progress);

// Takes one sequence through options.stages on an emptied `cache`, and calls after(first token,
// count) for each batch. options.residual has a row for each token.
void RunStages(Transformer& transformer, KvCache& cache, std::span<const Token> tokens,
               ForwardOptions options, const std::function<void(size_t, size_t)>& after = {});

// Takes the calibration text through the model half a layer at a time, and quantises each matrix
// for the inputs that it gets there. It holds the text's residual stream and two covariances.
class Calibrator {
 public:
  // The matrices of `checkpoint`, in the order in which their inputs become known: that of the
  // forward pass, except that the embedding is with the classifier, which it may also be.
  static std::vector<TensorId> Order(const Checkpoint& checkpoint);

  // `model` and `text` must outlive it. `options.context` is not used.
  Calibrator(const Model& model, const RunOptions& options, std::span<const TokenSequence> text,
             WorkProgress on_progress);

  // As QuantizeWithFeedback. Tensors must come in Order(), but may be repeated or left out.
  QuantizedMatrix Quantize(TensorId id, TensorType type, size_t step = 1);

  Transformer& transformer() { return transformer_; }

 private:
  void RunStage();
  void Report(uint64_t work) const;

  const Model& model_;
  std::span<const TokenSequence> text_;
  size_t tokens_;
  Transformer transformer_;
  Buffer<float> residual_;

  size_t stages_run_ = 0;                     // Two for each layer, then one for the classifier.
  std::map<MatrixInput, Feedback> feedback_;  // Of the last stage that was run.

  WorkProgress on_progress_;
  uint64_t work_done_ = 0;
  uint64_t work_total_ = 0;
};

// As gguf::Write, with each matrix that changes to a quantised type calibrated on `text`. Tensors
// are written in the order in which they are ready, so only one is in memory at a time. The weights
// must have passed gguf::RequireEncodable.
void WriteCalibrated(const Model& model, const RunOptions& options,
                     std::span<const TokenSequence> text, gguf::Plan plan, const Sink& sink,
                     const WorkProgress& on_progress);

struct TypeOption {
  TensorType type;
  uint64_t bytes;   // In the file.
  double loss = 0;  // The KL divergence that it adds.
};

struct MatrixOptions {
  TensorId id;
  std::vector<TypeOption> options;
};

// `type`, or the nearest type with blocks of 32 if its own do not divide `columns`.
TensorType FitToRows(TensorType type, size_t columns);

// For each matrix, the index of the option that gives the least total loss within `bytes`, which
// must be enough for the smallest of each: the multiple-choice knapsack problem.
std::vector<size_t> ChooseWithin(std::span<const MatrixOptions> matrices, uint64_t bytes);

// Plans a file of at most a given size.
class SizeFitter {
 public:
  // `embedding_type` fixes that of the embedding and the classifier.
  SizeFitter(const Model& model, ByteOrder order, std::optional<TensorType> embedding_type);

  gguf::Plan Smallest() const { return PlanWith(std::vector<size_t>(matrices_.size())); }

  // The file will change by `extra` bytes once it is planned. A size that no choice of types
  // reaches is an Error.
  void SetLimit(uint64_t file_bytes, int64_t extra);

  // Measures each matrix, which takes longer than calibrating it.
  gguf::Plan Fit(const RunOptions& options, std::span<const TokenSequence> text,
                 const WorkProgress& on_progress);

 private:
  gguf::Plan PlanWith(std::span<const size_t> choices) const;

  const Model& model_;
  ByteOrder order_;
  std::vector<MatrixOptions> matrices_;
  uint64_t matrix_bytes_ = 0;  // What the rest of the file leaves for them.
};

inline constexpr size_t kDefaultAccelerationTokens = 65536;

struct AccelerationPlan {
  size_t tokens;   // Of replies to learn from.
  size_t rank;     // 0 if a shortlist would save too little, or take too much room.
  size_t phrases;  // The most that are kept.
  uint64_t bytes;  // The most that the file grows by.
};

// Adds at most 15% to a file of `file_bytes`.
AccelerationPlan PlanAcceleration(const Shape& shape, uint64_t file_bytes, size_t tokens);

// What ReadAcceleration reads. It depends on the kernels, but not on the number of threads.
std::vector<std::byte> LearnAcceleration(const LoadedModel& loaded, RunOptions options,
                                         const AccelerationPlan& plan,
                                         const WorkProgress& on_progress);

}  // namespace ullm

#endif  // ULLM_QUANTIZE_CALIBRATION_H_
