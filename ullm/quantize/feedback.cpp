#include "ullm/quantize/feedback.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace ullm {
namespace {

constexpr size_t kFeedbackPanel = Feedback::kPanel;

// Falling variance, so that the columns that matter most have the most others to correct them. A
// group's columns stay together, so that its scale can be chosen once all earlier errors are known.
std::vector<uint32_t> RoundingOrder(const std::vector<float>& variances) {
  const auto variance_of_run = [&](uint32_t column, size_t length) {
    const auto first = variances.begin() + static_cast<ptrdiff_t>(column / length * length);
    return std::accumulate(first, first + static_cast<ptrdiff_t>(length), 0.0F);
  };
  std::vector<uint32_t> order(variances.size());
  std::iota(order.begin(), order.end(), 0);
  for (const size_t length : {size_t{1}, kFeedbackPanel / 2, kFeedbackPanel}) {
    std::vector<std::pair<float, size_t>> keys(order.size());
    for (const uint32_t column : order) {
      keys[column] = {-variance_of_run(column, length), column / length};
    }
    std::ranges::stable_sort(order, {}, [&](uint32_t column) { return keys[column]; });
  }
  return order;
}

// The median, unless most columns are never used. A few huge activations would decide the mean.
float TypicalVariance(std::vector<float> variances) {
  std::ranges::sort(variances);
  const float typical = std::max(variances[variances.size() / 2], variances.back() * 1e-9F);
  return std::isnormal(typical) ? typical : 1;
}

// Replaces the lower triangle of `matrix` with C, where matrix = C C^T. No pivot can be below
// `least_pivot` in exact arithmetic, so it bounds the effect of rounding.
void Cholesky(const Workers& workers, const Activations& matrix, float least_pivot) {
  const size_t size = matrix.width();
  const Buffer<float> panel(uint64_t{kFeedbackPanel} * size);
  for (size_t first = 0; first < size; first += kFeedbackPanel) {
    for (size_t j = 0; j < kFeedbackPanel; ++j) {
      std::copy_n(matrix[first + j], first, panel.data() + j * first);
    }
    const auto solve = [&](Task task, size_t top) {
      alignas(16) std::array<float, kFeedbackPanel * kFeedbackPanel> known;
      workers.Multiply(task, {matrix[top], kFeedbackPanel, matrix.stride()},
                       {panel.data(), kFeedbackPanel, first}, known.data(), kFeedbackPanel);
      for (size_t i = 0; i < kFeedbackPanel; ++i) {
        float* row = matrix[top + i] + first;
        for (size_t j = 0; j < kFeedbackPanel && first + j <= top + i; ++j) {
          const float* above = matrix[first + j] + first;
          const float rest =
              row[j] - std::inner_product(row, row + j, above, known[i * kFeedbackPanel + j]);
          row[j] = row == above ? std::sqrt(std::max(rest, least_pivot)) : rest / above[j];
        }
      }
    };
    solve({0, 1}, first);
    workers.pool.ParallelFor(
        uint64_t{size - first} * (first + kFeedbackPanel) * kFeedbackPanel, [&](Task task) {
          const Range mine = task.Slice({0, (size - first) / kFeedbackPanel - 1});
          for (size_t tile = mine.begin; tile < mine.end; ++tile) {
            solve(task, first + (tile + 1) * kFeedbackPanel);
          }
        });
  }
}

}  // namespace

Feedback::Feedback(const Workers& workers, const Covariance& covariance)
    : weights_(covariance.width()),
      within_(covariance.width() * kFeedbackPanel),
      before_(uint64_t{covariance.width()} * covariance.width() / 2) {
  const size_t size = covariance.width();
  std::vector<float> variances(size);
  for (size_t i = 0; i < size; ++i) variances[i] = covariance(i, i);
  order_ = RoundingOrder(variances);

  // Damping keeps the rounding from relying on correlations that other texts lack, and more so the
  // fewer the samples. Each column is damped by a share of its own variance too, which keeps the
  // factorisation within the precision of a float.
  constexpr float kLeastDamping = 0.1F;
  constexpr float kOwnDamping = 0.002F;
  const float typical = TypicalVariance(variances);
  const float damping =
      kLeastDamping + static_cast<float>(size) / static_cast<float>(covariance.samples() + 1);

  // Cholesky's factor of the reversed matrix is U sqrt(D), reversed.
  const size_t last = size - 1;
  const Activations factor(size, size);
  for (size_t i = 0; i < size; ++i) {
    for (size_t j = 0; j <= i; ++j) {
      factor[i][j] = covariance(order_[last - i], order_[last - j]) / typical;
    }
    factor[i][i] += kOwnDamping * factor[i][i] + damping;
  }
  Cholesky(workers, factor, damping);

  for (size_t j = 0; j < size; ++j) {
    const float pivot = factor[last - j][last - j];
    weights_[j] = pivot * pivot;
    const size_t first = j / kFeedbackPanel * kFeedbackPanel;
    float* before = BeforePanel(first).data + j % kFeedbackPanel * first;
    for (size_t i = 0; i < j; ++i) {
      (i < first ? before[i] : within_[j * kFeedbackPanel + i - first]) =
          factor[last - i][last - j] / pivot;
    }
  }
}

FloatRows Feedback::BeforePanel(size_t first) const {
  return {before_.data() + (first * first - first * kFeedbackPanel) / 2, kFeedbackPanel, first};
}

}  // namespace ullm
