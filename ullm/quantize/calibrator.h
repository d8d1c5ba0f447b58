#ifndef ULLM_QUANTIZE_CALIBRATOR_H_
#define ULLM_QUANTIZE_CALIBRATOR_H_

#include <map>
#include <span>
#include <vector>

#include "ullm/base/bytes.h"
#include "ullm/formats/checkpoint.h"
#include "ullm/formats/gguf/write.h"
#include "ullm/model/transformer.h"
#include "ullm/quantize/calibration_text.h"
#include "ullm/quantize/gptq.h"

namespace ullm {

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
  Workers workers() const { return {transformer_.pool(), transformer_.kernels()}; }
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

}  // namespace ullm

#endif  // ULLM_QUANTIZE_CALIBRATOR_H_
