#include "ullm/quantize/gptq.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "tests/support/expect_error.h"
#include "ullm/model/random_checkpoint.h"
#include "ullm/tensor/encode.h"
#include "ullm/tensor/type.h"

namespace ullm {
namespace {

constexpr size_t kColumns = 256;
constexpr size_t kRows = 51;  // More than a tile.

float Bell(Noise& noise) {
  return noise.Between(-1, 1) + noise.Between(-1, 1) + noise.Between(-1, 1);
}

// Each column is mostly the one 37 before it, so most of an error can be made up for.
Activations CorrelatedInputs(size_t count, uint64_t seed) {
  Noise noise(seed);
  Activations inputs(count, kColumns);
  for (size_t t = 0; t < count; ++t) {
    for (size_t i = 0; i < kColumns; ++i) {
      inputs[t][i] = i < 37 ? Bell(noise) : inputs[t][i - 37] + 0.2F * Bell(noise);
    }
  }
  return inputs;
}

class Gptq : public testing::Test {
 protected:
  Gptq() {
    Noise noise(1);
    for (float& weight : weights_) weight = Bell(noise);
  }

  static Feedback FeedbackFor(const ThreadPool& pool, const Activations& inputs, size_t count) {
    Covariance covariance(pool, kColumns);
    covariance.Add({inputs[0], count, inputs.stride()});
    covariance.Flush();
    return {pool, covariance};
  }

  // The mean squared error of the outputs, on inputs that calibration never saw.
  double OutputError(const Matrix& rounded) const {
    double sum = 0;
    std::vector<float> row(kColumns);
    for (size_t r = 0; r < kRows; ++r) {
      DecodeRow(rounded, r, row);
      for (size_t t = 0; t < kUnseen; ++t) {
        double error = 0;
        for (size_t i = 0; i < kColumns; ++i) {
          error += double{unseen_[t][i]} * (row[i] - weights_[r * kColumns + i]);
        }
        sum += error * error;
      }
    }
    return sum / (kRows * kUnseen);
  }

  double PlainError(TensorType type) const {
    std::vector<std::byte> blocks(StorageBytes(type, weights_.size()));
    EncoderOf(type)(weights_, kNativeOrder, blocks.data());
    return OutputError({type, kNativeOrder, blocks.data(), kRows, kColumns});
  }

  static constexpr size_t kUnseen = 16;
  const Activations unseen_ = CorrelatedInputs(kUnseen, 2);
  std::vector<float> weights_ = std::vector<float>(kRows * kColumns);
  const Matrix source_ = {
      .data = std::as_bytes(std::span(weights_)).data(), .rows = kRows, .columns = kColumns};
  const ThreadPool pool_{*AvailableKernels().front(), 1, ProductScratchBytes(kColumns)};
};

TEST_F(Gptq, CovarianceIsTheSumOfProductsOnEveryKernelSet) {
  constexpr size_t kCount = 500;  // A whole product and a part.
  constexpr size_t kWidth = 128;
  const Activations inputs = CorrelatedInputs(kCount, 3);
  for (const Kernels* kernels : AvailableKernels()) {
    const ThreadPool pool(*kernels, 1, ProductScratchBytes(kColumns));
    Covariance covariance(pool, kWidth);
    covariance.Add({inputs[0], kCount, inputs.stride()});
    covariance.Flush();
    for (size_t i = 0; i < kWidth; i += 3) {
      for (size_t j = 1; j < kWidth; j += 7) {
        double sum = 0;
        for (size_t t = 0; t < kCount; ++t) sum += double{inputs[t][i]} * inputs[t][j];
        ASSERT_NEAR(covariance(i, j), sum, 0.01) << kernels->name;
      }
    }
  }
}

TEST_F(Gptq, FactorsMultiplyBackToTheCovariance) {
  Covariance covariance(pool_, kColumns);
  const Activations inputs = CorrelatedInputs(300, 3);
  covariance.Add({inputs[0], 300, inputs.stride()});
  covariance.Flush();
  const Feedback feedback(pool_, covariance);
  const auto u = [&](size_t i, size_t j) -> double {
    const size_t first = j / Feedback::kPanel * Feedback::kPanel;
    if (i >= j) return i == j ? 1 : 0;
    return i < first ? feedback.BeforePanel(first).data[(j - first) * first + i]
                     : feedback.WithinPanel(j)[i - first];
  };
  // Damping changes only the diagonal, and the whole is divided by the median variance.
  std::vector<float> variances(kColumns);
  for (size_t i = 0; i < kColumns; ++i) variances[i] = covariance(i, i);
  std::ranges::sort(variances);
  for (size_t a = 0; a < kColumns; a += 5) {
    for (size_t b = a + 1; b < kColumns; b += 3) {
      double sum = 0;
      for (size_t j = b; j < kColumns; ++j) sum += u(a, j) * feedback.weights()[j] * u(b, j);
      ASSERT_NEAR(sum,
                  covariance(feedback.order()[a], feedback.order()[b]) / variances[kColumns / 2],
                  1e-4);
    }
  }
}

TEST_F(Gptq, HalvesTheOutputErrorOfEveryType) {
  const Feedback feedback = FeedbackFor(pool_, CorrelatedInputs(1000, 3), 1000);
  for (const TypeInfo& info : AllTypes()) {
    if (GridOf(info.type) == nullptr) continue;
    const QuantizedMatrix result = QuantizeWithFeedback(pool_, source_, feedback, info.type);
    EXPECT_LT(OutputError(result.matrix), PlainError(info.type) / 2) << info.name;
  }
}

TEST_F(Gptq, ThreadsChangeNothing) {
  const Activations inputs = CorrelatedInputs(100, 3);
  const auto bytes = [&](const ThreadPool& pool) {
    const QuantizedMatrix result =
        QuantizeWithFeedback(pool, source_, FeedbackFor(pool, inputs, 100), TensorType::kQ4K);
    return std::vector(result.storage.span().begin(), result.storage.span().end());
  };
  const ThreadPool three(pool_.kernels(), 3, ProductScratchBytes(kColumns));
  EXPECT_EQ(bytes(three), bytes(pool_));
}

TEST_F(Gptq, ASingularCovarianceDoesNoHarm) {
  constexpr size_t kCount = 500;
  const double plain = PlainError(TensorType::kQ4_0);
  const Activations same(kCount, kColumns);  // Zeros at first.
  const auto error = [&](const Activations& inputs, size_t count) {
    const Feedback feedback = FeedbackFor(pool_, inputs, count);
    return OutputError(QuantizeWithFeedback(pool_, source_, feedback, TensorType::kQ4_0).matrix);
  };
  EXPECT_LT(error(same, kCount), plain);
  EXPECT_LT(error(same, 0), plain);
  EXPECT_LT(error(CorrelatedInputs(2, 3), 2), plain);
  const Activations one = CorrelatedInputs(1, 3);
  for (size_t t = 0; t < kCount; ++t) std::copy_n(one[0], kColumns, same[t]);
  EXPECT_LT(error(same, kCount), 1.5 * plain);
}

TEST_F(Gptq, OneHugeActivationLeavesFeedbackWorking) {
  const Activations inputs = CorrelatedInputs(1000, 3);
  inputs[0][5] = 3e3F;
  const Feedback feedback = FeedbackFor(pool_, inputs, 1000);
  EXPECT_LT(OutputError(QuantizeWithFeedback(pool_, source_, feedback, TensorType::kQ4_0).matrix),
            0.7 * PlainError(TensorType::kQ4_0));
}

TEST_F(Gptq, RefusesInputsThatAreNotFinite) {
  const Activations inputs = CorrelatedInputs(4, 3);
  inputs[2][9] = std::numeric_limits<float>::quiet_NaN();
  EXPECT_TRUE(Fails([&] { FeedbackFor(pool_, inputs, 4); }, Fault::kNumeric, {"not finite"}));
}

}  // namespace
}  // namespace ullm
