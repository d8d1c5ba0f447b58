#include "ullm/quantize/sensitivity.h"

#include <algorithm>
#include <array>

#include "ullm/quantize/calibrator.h"
#include "ullm/quantize/divergence.h"
#include "ullm/tensor/encode_grid.h"

namespace ullm {
namespace {

constexpr TensorType kProbeType = TensorType::kIq4Nl;
constexpr size_t kPassages = 4;
constexpr size_t kPassageTokens = 48;
constexpr size_t kSampledRows = 24;

// Runs a few passages through the model with one matrix replaced.
class Probe {
 public:
  Probe(const Model& model, LayerRunner& runner, std::span<const TokenSequence> text)
      : checkpoint_(model.checkpoint()), runner_(runner) {
    const size_t length = std::min(kPassageTokens, text.front().size());
    for (size_t i = 0; i < kPassages; ++i) {
      const std::span<const Token> sequence = text[i * (text.size() + 1) / kPassages % text.size()];
      if (sequence.size() < length) continue;
      const TokenSequence passage = StartSequence(model.vocabulary(), sequence.last(length));
      tokens_.insert(tokens_.end(), passage.begin(), passage.end());
      passage_floats_ = passage.size() * checkpoint_.shape.dim;
    }
    entering_ = Embed(checkpoint_.embedding);
    original_.resize(tokens_.size());
    Finish(entering_, 0, checkpoint_.classifier, [&](size_t t, std::span<const float> logits) {
      original_[t].assign(logits.begin(), logits.end());
    });
  }

  // The mean KL divergence from the original. Tensors must come in Calibrator::Order().
  double Divergence(TensorId slot, const Matrix& replacement) {
    const size_t layer = IsInLayer(slot.role) ? slot.layer : checkpoint_.layers.size();
    for (; layer_ < layer; ++layer_) RunLayer(layer_, checkpoint_.layers[layer_], entering_);

    double sum = 0;
    Distribution expected(runner_.kernels());
    Distribution found(runner_.kernels());
    const auto compare = [&](size_t t, std::span<const float> logits) {
      expected.Assign(original_[t]);
      found.Assign(logits);
      sum += found.DivergenceFrom(expected);
    };
    if (slot.role == Role::kEmbedding) {
      Finish(Embed(replacement), 0, checkpoint_.tied() ? replacement : checkpoint_.classifier,
             compare);
    } else if (slot.role == Role::kClassifier) {
      Finish(entering_, layer, replacement, compare);
    } else {
      Checkpoint changed;
      changed.layers = {checkpoint_.layers[layer]};
      WeightsOf(changed, {slot.role, 0}) = replacement;
      std::vector<float> residual = entering_;
      RunLayer(layer, changed.layers.front(), residual);
      Finish(std::move(residual), layer + 1, checkpoint_.classifier, compare);
    }
    return sum / static_cast<double>(tokens_.size());
  }

 private:
  std::vector<float> Embed(const Matrix& embedding) {
    std::vector<float> residual(tokens_.size() * checkpoint_.shape.dim);
    runner_.Embed(embedding, tokens_, residual);
    return residual;
  }

  void RunLayer(size_t layer, const LayerWeights& weights, std::span<float> residual) {
    for (size_t at = 0; at < residual.size(); at += passage_floats_) {
      runner_.SelfAttention(layer, weights, residual.subspan(at, passage_floats_));
    }
    runner_.FeedForward(layer, weights, residual);
  }

  void Finish(std::vector<float> residual, size_t layer, const Matrix& classifier,
              const LogitsCallback& callback) {
    for (; layer < checkpoint_.layers.size(); ++layer) {
      RunLayer(layer, checkpoint_.layers[layer], residual);
    }
    runner_.Classify(classifier, residual, callback);
  }

  const Checkpoint& checkpoint_;
  LayerRunner& runner_;
  std::vector<Token> tokens_;  // The passages, which are of one length.
  size_t passage_floats_ = 0;
  std::vector<std::vector<float>> original_;  // Logits.
  size_t layer_ = 0;
  std::vector<float> entering_;  // The residual stream before `layer_`.
};

}  // namespace

void MeasureLosses(const Model& model, const SessionOptions& options,
                   std::span<const TokenSequence> text, std::span<MatrixOptions> matrices,
                   const WorkProgress& on_progress) {
  // Every other sequence calibrates, and the passages come from the rest.
  std::array<std::vector<TokenSequence>, 2> halves;
  for (size_t i = 0; i < text.size(); ++i) halves[i % 2].push_back(text[i]);

  // Probes get shorter with each layer, so the early layers are more than their share of the work.
  constexpr uint64_t kWhole = 1 << 20;
  Calibrator calibrator(model, options, halves[0], [&](uint64_t done, uint64_t total) {
    const double share = static_cast<double>(done) / static_cast<double>(total);
    if (on_progress) {
      on_progress(static_cast<uint64_t>(share * (1.2 - 0.2 * share) * kWhole), kWhole);
    }
  });
  Probe probe(model, calibrator.runner(), halves[text.size() > 2 ? 1 : 0]);

  for (auto& [slot, choices] : matrices) {
    const Matrix& source = WeightsOf(model.checkpoint(), slot);
    if (source.columns % GridOf(kProbeType)->block() != 0) continue;
    const double divergence = probe.Divergence(slot, calibrator.Quantize(slot, kProbeType).matrix);
    const auto error_of = [&, slot = slot](TensorType type) {
      return calibrator.Quantize(slot, type, DivideUp(source.rows, kSampledRows) | 1).loss;
    };
    const double probe_error = error_of(kProbeType);
    for (TypeOption& option : choices) {
      if (GridOf(option.type) == nullptr || option.type == source.type || probe_error == 0) {
        continue;
      }
      option.loss = divergence * error_of(option.type) / probe_error;
    }
  }
}

}  // namespace ullm
