#include <gtest/gtest.h>

#include <limits>

#include "ullm/model/random_checkpoint.h"
#include "ullm/quantize/calibration.h"

namespace ullm {
namespace {

// By trying every choice.
double LeastLoss(std::span<const MatrixOptions> matrices, uint64_t bytes) {
  if (matrices.empty()) return 0;
  double least = std::numeric_limits<double>::infinity();
  for (const TypeOption& option : matrices.front().options) {
    if (option.bytes > bytes) continue;
    least = std::min(least, option.loss + LeastLoss(matrices.subspan(1), bytes - option.bytes));
  }
  return least;
}

TEST(ChooseWithin, FindsTheBestThatFits) {
  Noise noise(1);
  for (int trial = 0; trial < 20; ++trial) {
    // Large sizes are counted in units, which may waste one for each matrix.
    const size_t largest = trial < 17 ? 100 : 1'000'000'000;
    std::vector<MatrixOptions> matrices(5, {{Role::kUp}, {}});
    uint64_t bytes = noise.Below(largest);
    for (MatrixOptions& matrix : matrices) {
      for (size_t left = 1 + noise.Below(4); left > 0; --left) {
        matrix.options.push_back({TensorType::kQ8_0, noise.Below(largest), noise.Between(0, 1)});
      }
      bytes += matrix.options.front().bytes;
    }
    const std::vector<size_t> choices = ChooseWithin(matrices, bytes);
    TypeOption total = {TensorType::kQ8_0, 0};
    for (size_t i = 0; i < matrices.size(); ++i) {
      total.bytes += matrices[i].options[choices[i]].bytes;
      total.loss += matrices[i].options[choices[i]].loss;
    }
    EXPECT_LE(total.bytes, bytes);
    EXPECT_LE(total.loss, LeastLoss(matrices, bytes - bytes / 5000) + 1e-9);
  }
}

}  // namespace
}  // namespace ullm
