// The shortlisted classifier.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "ullm/generate/generation.h"

namespace ullm {

bool Shortlist::Suits(const Checkpoint& checkpoint, const SamplerOptions& sampling,
                      const LogitBias& bias) {
  const bool cuts_tail = (sampling.top_k > 0 && sampling.top_k <= 64) || sampling.min_p >= 0.02F;
  // A long bias could ban the whole list.
  return checkpoint.acceleration.rank() > 0 && sampling.temperature <= (cuts_tail ? 1 : 0.5F) &&
         bias.size() <= checkpoint.acceleration.list_rows / 64;
}

Shortlist::Shortlist(Transformer& transformer)
    : transformer_(transformer),
      tables_(transformer.model().checkpoint().acceleration),
      classifier_(transformer.model().checkpoint().classifier),
      matmul_(transformer.pool(), kSmallestBatch, tables_.rank()),
      mean_(1, classifier_.columns),
      bias_(1, classifier_.rows),
      centered_(kSmallestBatch, classifier_.columns),
      projected_(kSmallestBatch, tables_.rank()),
      scores_(kSmallestBatch, classifier_.rows),
      chosen_(classifier_.rows),
      input_(DivideUp(classifier_.columns, kInputBlockValues) *
             transformer.kernels().input_block_bytes),
      gathered_(uint64_t{kRowGroup} * RowBytes(classifier_) * transformer.threads()) {
  DecodeRow(tables_.mean, 0, {mean_[0], mean_.width()});
  DecodeRow(tables_.bias, 0, {bias_[0], bias_.width()});
}

void Shortlist::Estimate(Range rows) {
  first_row_ = rows.begin;
  const Activations& hidden = transformer_.rows(MatrixInput::kClassifier);
  for (size_t i = 0; i < rows.size(); ++i) {
    transformer_.kernels().add_scaled(hidden[rows.begin + i], mean_[0], -1, mean_.width(),
                                      centered_[i]);
  }
  matmul_.Project(centered_, {0, rows.size()}, {{&tables_.projection, &projected_}}, 0);
  matmul_.Project(projected_, {0, rows.size()}, {{&tables_.narrow, &scores_}}, 0);
}

std::span<const Token> Shortlist::Choose(size_t row, std::span<const Token> text,
                                         const LogitBias& bias) {
  const Kernels& kernels = transformer_.kernels();
  const size_t vocab = scores_.width();
  float* scores = scores_[row - first_row_];
  kernels.add_scaled(scores, bias_[0], 1, vocab, scores);
  // Scores that are not finite say nothing, so every token ties and is chosen.
  if (!std::isfinite(kernels.peak(scores, vocab))) std::fill_n(scores, vocab, 0.0F);

  // Ranking every score would cost as much as the listed rows do, so a sample gives the floors.
  constexpr size_t kStride = 16;
  std::vector<float> sample(DivideUp(vocab, kStride));
  for (size_t i = 0; i < sample.size(); ++i) sample[i] = scores[i * kStride];
  const auto score_at = [&](size_t rank) {
    const auto found =
        sample.begin() + static_cast<ptrdiff_t>(std::min(rank / kStride, sample.size() - 1));
    std::nth_element(sample.begin(), found, sample.end(), std::greater());
    return *found;
  };
  // A model that is sure of itself needs few rows. The margin is in logits, and covers the error
  // of the scores as well as the reach of sampling.
  constexpr float kMargin = 13;
  const float near = scores[kernels.argmax(scores, vocab)] - kMargin;
  const float floor =
      std::clamp(near, score_at(tables_.list_rows), score_at(tables_.list_rows / 8));

  for (const Token token : text) scores[token] = floor;
  for (const auto& [token, addend] : bias) scores[token] = floor;
  return chosen_.span().first(
      kernels.select(scores, vocab, floor, reinterpret_cast<uint32_t*>(chosen_.data())));
}

// The kernels read rows that are evenly spaced, so a few at a time are copied together.
std::span<const float> Shortlist::Logits(size_t row, std::span<const Token> tokens) {
  constexpr size_t kRowsAhead = 2;
  const Kernels& kernels = transformer_.kernels();
  const ThreadPool& pool = transformer_.pool();
  const size_t row_bytes = RowBytes(classifier_);
  const float* hidden = transformer_.rows(MatrixInput::kClassifier)[row];
  const InputQuantizer quantize = kernels.products[static_cast<size_t>(classifier_.type)].quantize;
  if (quantize != nullptr) quantize(hidden, classifier_.columns, input_.data());

  float* logits = scores_[row - first_row_];
  pool.ParallelFor(uint64_t{tokens.size()} * classifier_.columns, [&](Share share) {
    std::byte* rows = gathered_.data() + share.index * kRowGroup * row_bytes;
    const Range mine = share.Slice({0, tokens.size()}, kRowGroup);
    const auto source = [&](size_t i) {
      return classifier_.data + static_cast<size_t>(tokens[std::min(i, mine.end - 1)]) * row_bytes;
    };
    for (size_t first = mine.begin; first < mine.end; first += kRowGroup) {
      for (size_t i = 0; i < kRowGroup; ++i) {
        const std::byte* ahead = source(first + i + kRowsAhead);
        for (size_t at = 0; at < row_bytes; at += pool.cache_line()) __builtin_prefetch(ahead + at);
        __builtin_prefetch(ahead + row_bytes - 1);
        std::copy_n(source(first + i), row_bytes, rows + i * row_bytes);
      }
      const Matrix matrix = {classifier_.type, classifier_.order, rows, kRowGroup,
                             classifier_.columns};
      alignas(16) std::array<float, kRowGroup> out;
      pool.Multiply({.matrix = &matrix,
                     .end_row = kRowGroup,
                     .tokens = 1,
                     .input = quantize != nullptr ? input_.data()
                                                  : reinterpret_cast<const std::byte*>(hidden),
                     .output = out.data()},
                    share);
      for (size_t i = first; i < std::min(first + kRowGroup, mine.end); ++i) {
        logits[tokens[i]] = out[i - first];
      }
    }
  });
  // The full product is what reports damaged weights.
  if (!std::ranges::all_of(tokens, [&](Token token) { return std::isfinite(logits[token]); })) {
    transformer_.Logits({row, row + 1}, [](size_t, std::span<const float>) {});
  }
  return {logits, scores_.width()};
}

}  // namespace ullm
