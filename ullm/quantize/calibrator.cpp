// Quantises a model layer by layer, for the inputs that a text gives it.
#include <algorithm>
#include <utility>

#include "ullm/quantize/calibration.h"
#include "ullm/tensor/encode.h"

namespace ullm {
namespace {

// For the estimate of time left: rounding a weight takes as long as this many tokens take to use
// it.
constexpr uint64_t kRoundingCost = 1500;

// Every later token attends to a sequence's first, so its errors count this many times.
constexpr size_t kFirstTokenWeight = 16;

MatrixInput InputOf(Role role) {
  if (!IsInLayer(role)) return MatrixInput::kClassifier;
  if (role == Role::kOutput || role == Role::kConvOutput) return MatrixInput::kOutput;
  if (role == Role::kDown) return MatrixInput::kDown;
  return role > Role::kOutput ? MatrixInput::kGateUp : MatrixInput::kQueryKeyValue;
}

size_t StageOf(TensorId id, const Shape& shape) {
  if (!IsInLayer(id.role)) return 2 * shape.layers;
  return 2 * id.layer + (id.role > Role::kOutput ? 1 : 0);
}

RunOptions ForCalibration(RunOptions options) {
  options.context = kLongestSequence;
  options.kv = KvType::kF32;
  return options;
}

}  // namespace

void RunStages(Transformer& transformer, KvCache& cache, std::span<const Token> tokens,
               ForwardOptions options, const std::function<void(size_t, size_t)>& after) {
  cache.Truncate(0);
  while (cache.size() < tokens.size()) {
    const size_t first = cache.size();
    const size_t count = std::min(transformer.plan().batch, tokens.size() - first);
    const Extension extension = {&cache, tokens.subspan(first, count)};
    transformer.Forward({&extension, 1}, options);
    options.residual += count * transformer.model().shape().dim;
    if (after) after(first, count);
  }
}

std::vector<TensorId> Calibrator::Order(const Checkpoint& checkpoint) {
  std::vector<TensorId> ids = TensorsOf(checkpoint);
  std::erase_if(ids, [](TensorId id) { return IsVector(id.role); });
  std::ranges::stable_sort(ids, {}, [&](TensorId id) { return StageOf(id, checkpoint.shape); });
  return ids;
}

Calibrator::Calibrator(const Model& model, const RunOptions& options,
                       std::span<const TokenSequence> text, WorkProgress on_progress)
    : model_(model),
      text_(text),
      tokens_(CountTokens(text)),
      transformer_(model, ForCalibration(options)),
      residual_(uint64_t{tokens_} * model.shape().dim),
      on_progress_(std::move(on_progress)) {
  const Checkpoint& checkpoint = model.checkpoint();
  for (const TensorId id : Order(checkpoint)) {
    const uint64_t uses = IsInLayer(id.role) ? tokens_ : 0;
    work_total_ += checkpoint[id].values() * (uses + kRoundingCost);
  }
}

QuantizedMatrix Calibrator::Quantize(TensorId id, TensorType type, size_t step) {
  const Checkpoint& checkpoint = model_.checkpoint();
  while (stages_run_ <= StageOf(id, checkpoint.shape)) RunStage();

  const Matrix& source = checkpoint[id];
  const uint64_t row_cost = source.columns * kRoundingCost;
  const auto quantize = [&](const Feedback& feedback) {
    return QuantizeWithFeedback(transformer_.pool(), source, feedback, type, step,
                                [&](uint64_t rows, uint64_t) { Report(rows * row_cost); });
  };
  // An embedding that is only looked up has no input, so all its columns count the same.
  QuantizedMatrix result =
      id.role == Role::kEmbedding && !checkpoint.tied()
          ? quantize(Feedback(transformer_.pool(), Covariance(transformer_.pool(), source.columns)))
          : quantize(feedback_.at(InputOf(id.role)));
  work_done_ += result.matrix.rows * row_cost;
  return result;
}

void Calibrator::RunStage() {
  const Checkpoint& checkpoint = model_.checkpoint();
  const size_t stage = stages_run_++;
  feedback_.clear();
  using enum MatrixInput;
  std::vector inputs = {kQueryKeyValue, kOutput};
  if (stage % 2 == 1) inputs = {kGateUp, kDown};
  if (stage / 2 == checkpoint.layers.size()) inputs = {kClassifier};

  std::map<MatrixInput, Covariance> covariances;
  const auto observe = [&](size_t first, size_t count) {
    for (const MatrixInput input : inputs) {
      const Activations& rows = transformer_.rows(input);
      if (rows.width() % Feedback::kPanel != 0) continue;  // No quantised type fits such rows.
      Covariance& covariance =
          covariances.try_emplace(input, transformer_.pool(), rows.width()).first->second;
      covariance.Add({rows[0], count, rows.stride()});
      for (size_t i = 1; first == 0 && i < kFirstTokenWeight; ++i) covariance.Add({rows[0], 1, 0});
    }
  };
  // A new cache for each stage, so that only one layer's pages are ever in memory.
  KvCache cache = transformer_.NewCache();
  // The transformer counts the embedding as a stage, and here it is part of the first.
  ForwardOptions options = {.stages = {stage == 0 ? 0 : stage + 1, stage + 2},
                            .residual = residual_.data()};
  uint64_t weights = 0;  // That a token is multiplied by. The last stage only observes.
  for (const TensorId id : Order(checkpoint)) {
    if (IsInLayer(id.role) && StageOf(id, checkpoint.shape) == stage) {
      weights += checkpoint[id].values();
    }
  }
  for (const TokenSequence& sequence : text_) {
    RunStages(transformer_, cache, sequence, options, observe);
    options.residual += sequence.size() * checkpoint.shape.dim;
    work_done_ += weights * sequence.size();
    Report(0);
  }
  for (auto& [input, covariance] : covariances) {
    covariance.Flush();
    feedback_.try_emplace(input, transformer_.pool(), covariance);
  }
}

void Calibrator::Report(uint64_t work) const {
  if (on_progress_) on_progress_(std::min(work_done_ + work, work_total_), work_total_);
}

void WriteCalibrated(const Model& model, const RunOptions& options,
                     std::span<const TokenSequence> text, gguf::Plan plan, const Sink& sink,
                     const WorkProgress& on_progress) {
  const auto in_layer = [](const gguf::PlannedTensor& tensor) {
    return tensor.id && IsInLayer(tensor.id->role);
  };
  std::ranges::stable_sort(plan.tensors, {}, [&](const gguf::PlannedTensor& tensor) {
    return in_layer(tensor) ? std::pair(tensor.id->layer, tensor.id->role)
                            : std::pair(model.shape().layers, Role::kEmbedding);
  });

  Calibrator calibrator(model, options, text, on_progress);
  QuantizedMatrix current;
  gguf::Write(plan, sink, [&](const gguf::PlannedTensor& tensor) {
    current = {};
    if (!tensor.id || tensor.type == tensor.source.type || GridOf(tensor.type) == nullptr) {
      return tensor.source;
    }
    current = calibrator.Quantize(*tensor.id, tensor.type);
    return current.matrix;
  });
}

}  // namespace ullm
