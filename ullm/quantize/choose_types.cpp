// Chooses each matrix's type, for the least loss within a size.
#include <algorithm>
#include <array>
#include <limits>

#include "ullm/quantize/calibration.h"
#include "ullm/quantize/perplexity.h"
#include "ullm/tensor/encode.h"
#include "ullm/tensor/type.h"

namespace ullm {
namespace {

constexpr TensorType kProbeType = TensorType::kIq4Nl;
constexpr size_t kPassages = 4;
constexpr size_t kPassageTokens = 48;
constexpr size_t kSampledRows = 24;

// Runs a few passages through the model with one matrix replaced.
class Probe {
 public:
  Probe(Transformer& transformer, std::span<const TokenSequence> text)
      : transformer_(transformer),
        weights_(transformer.model().checkpoint()),
        cache_(transformer.model().checkpoint(), kPassageTokens + 1, KvType::kF32) {
    const size_t length = std::min(kPassageTokens, text.front().size());
    for (size_t i = 0; i < kPassages; ++i) {
      const std::span<const Token> sequence = text[i * (text.size() + 1) / kPassages % text.size()];
      if (sequence.size() < length) continue;
      Passage& passage = passages_.emplace_back();
      passage.tokens = StartSequence(weights_.vocabulary, sequence.last(length));
      passage.residual.resize(passage.tokens.size() * weights_.shape.dim);
      Finish(passage, 0, [&](size_t, std::span<const float> logits) {
        passage.logits.emplace_back(logits.begin(), logits.end());
      });
    }
  }

  // The mean KL divergence from the original. Tensors must come in Calibrator::Order().
  double Divergence(TensorId id, const Matrix& replacement) {
    const size_t stage = 1 + 2 * (IsInLayer(id.role) ? id.layer : weights_.layers.size());
    for (size_t i = 0; i < passages_.size() && stage_ < stage; ++i) {
      RunStages(transformer_, cache_, passages_[i].tokens,
                {.stages = {stage_, stage}, .residual = passages_[i].residual.data()});
    }
    stage_ = stage;

    const Checkpoint& original = transformer_.model().checkpoint();
    weights_[id] = replacement;
    if (original.tied()) weights_.classifier = weights_.embedding;
    double sum = 0;
    size_t count = 0;
    Distribution expected(transformer_.kernels());
    Distribution found(transformer_.kernels());
    for (const Passage& passage : passages_) {
      Finish(passage, id.role == Role::kEmbedding ? 0 : stage, [&](size_t t, auto logits) {
        expected.Assign(passage.logits[t]);
        found.Assign(logits);
        sum += found.DivergenceFrom(expected);
        ++count;
      });
    }
    weights_[id] = original[id];
    return sum / static_cast<double>(count);
  }

 private:
  struct Passage {
    TokenSequence tokens;
    std::vector<float> residual;             // Before `stage_`.
    std::vector<std::vector<float>> logits;  // The original's.
  };

  // Runs `weights_` from `stage` to the logits.
  void Finish(const Passage& passage, size_t stage, const LogitsCallback& callback) {
    std::vector<float> residual = passage.residual;
    ForwardOptions options = {.residual = residual.data(), .weights = &weights_};
    options.stages.begin = stage;
    RunStages(transformer_, cache_, passage.tokens, options, [&](size_t first, size_t count) {
      transformer_.Logits({0, count}, [&](size_t t, auto logits) { callback(first + t, logits); });
    });
  }

  Transformer& transformer_;
  Checkpoint weights_;
  KvCache cache_;
  std::vector<Passage> passages_;
  size_t stage_ = 0;
};

using enum TensorType;

// Smallest first. A G5 multiplies by each faster than its bus delivers it, so the file's size alone
// decides the speed. That is not so for Q3_K. Q4_0 is never better than IQ4_NL, at the same size.
constexpr std::array kFittedTypes = {kIq4Xs, kIq4Nl, kQ4K, kQ4_1, kQ5_0,
                                     kQ5K,   kQ5_1,  kQ6K, kQ8_0, kF16};

std::vector<TensorType> TypesFor(const Matrix& matrix, std::optional<TensorType> fixed) {
  std::vector<TensorType> types(kFittedTypes.begin(), kFittedTypes.end());
  if (fixed) types = {FitToRows(*fixed, matrix.columns)};
  std::erase_if(types,
                [&](TensorType type) { return matrix.columns % InfoOf(type).block_values != 0; });
  return types.empty() ? std::vector{kF16} : types;
}

uint64_t SmallestBytes(const MatrixOptions& matrix) {
  return std::ranges::min(matrix.options, {}, &TypeOption::bytes).bytes;
}

uint64_t SmallestBytes(std::span<const MatrixOptions> matrices) {
  uint64_t sum = 0;
  for (const MatrixOptions& matrix : matrices) sum += SmallestBytes(matrix);
  return sum;
}

}  // namespace

TensorType FitToRows(TensorType type, size_t columns) {
  const size_t block = InfoOf(type).block_values;
  if (columns % block == 0 || block == InfoOf(kQ8_0).block_values) return type;
  if (type == kQ6K) return kQ8_0;
  return type == kQ5K ? kQ5_0 : kIq4Nl;
}

std::vector<size_t> ChooseWithin(std::span<const MatrixOptions> matrices, uint64_t bytes) {
  // Dynamic programming over the bytes beyond the smallest choice. They are counted in units, and
  // each option's are rounded up, so the result always fits.
  constexpr uint64_t kMostUnits = 1 << 15;
  const uint64_t spare = bytes - SmallestBytes(matrices);
  const uint64_t unit = spare / kMostUnits + 1;
  const auto capacity = static_cast<size_t>(spare / unit);
  const auto units = [&](const MatrixOptions& matrix, size_t option) {
    const uint64_t extra = matrix.options[option].bytes - SmallestBytes(matrix);
    return static_cast<size_t>(std::min((extra + unit - 1) / unit, kMostUnits));
  };

  std::vector<double> least(capacity + 1);  // The loss of the matrices so far, in so many units.
  std::vector<std::vector<uint8_t>> best;
  for (const MatrixOptions& matrix : matrices) {
    std::vector<double> next(least.size(), std::numeric_limits<double>::infinity());
    std::vector<uint8_t>& chosen = best.emplace_back(least.size());
    for (size_t option = 0; option < matrix.options.size(); ++option) {
      const size_t cost = units(matrix, option);
      for (size_t used = cost; used <= capacity; ++used) {
        const double loss = least[used - cost] + matrix.options[option].loss;
        if (loss >= next[used]) continue;
        next[used] = loss;
        chosen[used] = static_cast<uint8_t>(option);
      }
    }
    least = std::move(next);
  }

  std::vector<size_t> choices(matrices.size());
  for (size_t i = matrices.size(), left = capacity; i-- > 0;) {
    choices[i] = best[i][left];
    left -= units(matrices[i], choices[i]);
  }
  return choices;
}

SizeFitter::SizeFitter(const Model& model, ByteOrder order,
                       std::optional<TensorType> embedding_type)
    : model_(model), order_(order) {
  const size_t alignment = gguf::PlanConversion(model.checkpoint(), order).alignment;
  for (const TensorId id : Calibrator::Order(model.checkpoint())) {
    const Matrix& matrix = model.checkpoint()[id];
    matrices_.push_back({id, {}});
    for (const TensorType type :
         TypesFor(matrix, IsInLayer(id.role) ? std::nullopt : embedding_type)) {
      const uint64_t bytes = StorageBytes(type, matrix.values());
      matrices_.back().options.push_back({type, bytes + -bytes % alignment});
    }
  }
}

void SizeFitter::SetLimit(uint64_t file_bytes, int64_t extra) {
  const uint64_t smallest = gguf::SizeOf(Smallest()) + extra;
  if (smallest > file_bytes) {
    constexpr uint64_t kHundredthOfAMegabyte = 10'000;
    const uint64_t least = (smallest - 1) / kHundredthOfAMegabyte + 1;
    Fail(Fault::kArgument, "this model needs a size of at least {}.{:02} MB", least / 100,
         least % 100);
  }
  matrix_bytes_ = file_bytes - smallest + SmallestBytes(matrices_);
}

// Each matrix in turn is quantised to four bits, with the rest of the model intact, and the KL
// divergence is measured on a few passages. The divergence is proportional to the squared error of
// the matrix's output, so each type's error on a sample of the rows then gives that type's.
gguf::Plan SizeFitter::Fit(const RunOptions& options, std::span<const TokenSequence> text,
                           const WorkProgress& on_progress) {
  // Every other sequence calibrates, and the passages come from the rest.
  std::array<std::vector<TokenSequence>, 2> halves;
  for (size_t i = 0; i < text.size(); ++i) halves[i % 2].push_back(text[i]);

  // Probes get shorter with each layer, so the early layers are more than their share of the work.
  constexpr uint64_t kWhole = 1 << 20;
  Calibrator calibrator(model_, options, halves[0], [&](uint64_t done, uint64_t total) {
    const double share = static_cast<double>(done) / static_cast<double>(total);
    if (on_progress) {
      on_progress(static_cast<uint64_t>(share * (1.2 - 0.2 * share) * kWhole), kWhole);
    }
  });
  Probe probe(calibrator.transformer(), halves[text.size() > 2 ? 1 : 0]);

  for (auto& [id, choices] : matrices_) {
    const Matrix& source = model_.checkpoint()[id];
    if (source.columns % GridOf(kProbeType)->block() != 0) continue;
    const double divergence = probe.Divergence(id, calibrator.Quantize(id, kProbeType).matrix);
    const auto error_of = [&, id = id](TensorType type) {
      return calibrator.Quantize(id, type, DivideUp(source.rows, kSampledRows) | 1).loss;
    };
    const double probe_error = error_of(kProbeType);
    for (TypeOption& option : choices) {
      if (GridOf(option.type) == nullptr || option.type == source.type || probe_error == 0) {
        continue;
      }
      option.loss = divergence * error_of(option.type) / probe_error;
    }
  }
  return PlanWith(ChooseWithin(matrices_, matrix_bytes_));
}

gguf::Plan SizeFitter::PlanWith(std::span<const size_t> choices) const {
  const auto choose = [&](TensorId id) {
    const auto matrix = std::ranges::find(matrices_, id, &MatrixOptions::id);
    return matrix->options[choices[static_cast<size_t>(matrix - matrices_.begin())]].type;
  };
  return gguf::PlanConversion(model_.checkpoint(), order_, choose);
}

}  // namespace ullm
