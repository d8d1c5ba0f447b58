// Every product of every set, against the reference decoder and double-precision sums.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "tests/support/guarded.h"
#include "ullm/kernels/kernels.h"
#include "ullm/model/random_checkpoint.h"
#include "ullm/tensor/encode.h"
#include "ullm/tensor/type.h"

namespace ullm {
namespace {

constexpr float kUntouched = 12345;

// Inputs that 8 bits hold exactly, so that an integer product must be as exact as a float one.
std::vector<float> ExactInputs(size_t count, Noise& noise) {
  std::vector<float> inputs(count);
  for (size_t first = 0; first < count; first += kInputBlockValues) {
    const float step = noise.Between(0.001F, 0.02F);
    const size_t length = std::min(kInputBlockValues, count - first);
    for (size_t i = 0; i < length; ++i) {
      inputs[first + i] = step * (static_cast<float>(noise.Below(255)) - 127);
    }
    inputs[first + noise.Below(length)] = step * (noise.Below(2) == 0 ? 127 : -127);
  }
  return inputs;
}

// Returns [token][RoundUp(rows, kRowGroup)].
std::vector<float> RunProduct(const Kernels& kernels, const Matrix& matrix, size_t first_row,
                              const std::vector<std::vector<float>>& tokens) {
  const size_t padded = RoundUp(matrix.columns, kRowGroup);
  const size_t stride = RoundUp(matrix.rows, kRowGroup);
  const InputQuantizer quantize = InputQuantizerFor(kernels, matrix);
  const size_t input_stride = quantize != nullptr
                                  ? padded / kInputBlockValues * kernels.input_block_bytes
                                  : padded * sizeof(float);
  const Guarded<std::byte> input(tokens.size() * input_stride);
  const Guarded<float> floats(padded);
  for (size_t t = 0; t < tokens.size(); ++t) {
    std::ranges::copy(tokens[t], floats.data());
    if (quantize != nullptr) {
      quantize(floats.data(), matrix.columns, &input[t * input_stride]);
    } else {
      std::ranges::copy(std::as_bytes(floats.span()), &input[t * input_stride]);
    }
  }
  const Guarded<float> output(tokens.size() * stride);
  std::ranges::fill(output.span(), kUntouched);
  const Guarded<std::byte> scratch(ProductScratchBytes(matrix.columns));
  Multiply(kernels, {&matrix, first_row, matrix.rows, tokens.size(), input.data(), input_stride,
                     output.data(), stride, scratch.data(), 32});
  return {output.span().begin(), output.span().end()};
}

void ExpectProduct(const Matrix& matrix, const std::vector<std::vector<float>>& tokens,
                   size_t first_row = 0, double tolerance = 4e-6) {
  const size_t stride = RoundUp(matrix.rows, kRowGroup);
  std::vector<double> expected(tokens.size() * stride, kUntouched);
  std::vector<double> sizes(expected.size());
  std::vector<float> weights(matrix.columns);
  for (size_t row = first_row; row < matrix.rows; ++row) {
    DecodeRow(matrix, row, weights);
    for (size_t t = 0; t < tokens.size(); ++t) {
      double sum = 0;
      for (size_t i = 0; i < matrix.columns; ++i) {
        const double term = double{weights[i]} * tokens[t][i];
        sum += term;
        sizes[t * stride + row] += std::abs(term);
      }
      expected[t * stride + row] = sum;
    }
  }
  for (const Kernels* kernels : AvailableKernels()) {
    const std::vector<float> output = RunProduct(*kernels, matrix, first_row, tokens);
    for (size_t i = 0; i < output.size(); ++i) {
      ASSERT_NEAR(output[i], expected[i], tolerance * sizes[i])
          << kernels->name << ", " << InfoOf(matrix.type).name << ", " << NameOf(matrix.order)
          << ", " << matrix.rows << " x " << matrix.columns << " at "
          << static_cast<const void*>(matrix.data) << ", token " << i / stride << " of "
          << tokens.size() << ", row " << i % stride;
    }
  }
}

struct GuardedMatrix {
  GuardedMatrix(const Matrix& shape, float magnitude, Noise& noise, size_t slack = 0)
      : storage(RandomMatrixBytes(shape), slack),
        matrix(MakeRandomMatrix(shape, magnitude, noise, storage.span())) {}

  Guarded<std::byte> storage;
  Matrix matrix;
};

Matrix ShapeOf(const TypeInfo& info, ByteOrder order, size_t rows, size_t columns) {
  return {.type = info.type,
          .order = order,
          .rows = rows,
          .columns = RoundUp(columns, info.block_values),
          .group = 32};
}

std::vector<std::vector<float>> ExactTokens(size_t count, size_t columns, Noise& noise) {
  std::vector<std::vector<float>> tokens(count);
  for (auto& token : tokens) token = ExactInputs(columns, noise);
  return tokens;
}

template <class Body>
void ForEachTypeAndOrder(const Body& body) {
  for (const TypeInfo& info : AllTypes()) {
    for (const ByteOrder order : {ByteOrder::kLittle, ByteOrder::kBig}) body(info, order);
  }
}

TEST(Product, IsRightAtEveryAlignment) {
  Noise noise(1);
  ForEachTypeAndOrder([&](const TypeInfo& info, ByteOrder order) {
    for (size_t slack = 0; slack < 16; ++slack) {
      const GuardedMatrix weights(ShapeOf(info, order, 32, 32), 1, noise, slack);
      ExpectProduct(weights.matrix, ExactTokens(1, weights.matrix.columns, noise));
      ExpectProduct(weights.matrix, ExactTokens(3, weights.matrix.columns, noise));
    }
  });
}

TEST(Product, IsRightForAnyShapeAndBatch) {
  Noise noise(2);
  ForEachTypeAndOrder([&](const TypeInfo& info, ByteOrder order) {
    for (const size_t tokens : {1, 2, 5, 8}) {
      const size_t rows = 1 + noise.Below(100);
      const GuardedMatrix weights(ShapeOf(info, order, rows, 1 + noise.Below(300)), 1, noise);
      ExpectProduct(weights.matrix, ExactTokens(tokens, weights.matrix.columns, noise),
                    noise.Below(rows) / 2 / kRowGroup * kRowGroup);
    }
  });
}

TEST(Product, GivesATokenTheSameBitsInAnyBatch) {
  Noise noise(9);
  for (const TypeInfo& info : AllTypes()) {
    // The wide one crosses a cache block, and the odd alignment takes the path that decodes.
    for (const auto& [columns, slack] : {std::pair{1050, 0}, {45, 1}}) {
      const GuardedMatrix weights(ShapeOf(info, ByteOrder::kLittle, 34, columns), 1, noise, slack);
      std::vector<std::vector<float>> tokens(7, std::vector<float>(weights.matrix.columns));
      for (auto& token : tokens) std::ranges::generate(token, [&] { return noise.Between(-1, 1); });
      for (const Kernels* kernels : AvailableKernels()) {
        std::vector<float> alone;
        for (size_t count = 1; count <= tokens.size(); ++count) {
          const std::vector<float> last =
              RunProduct(*kernels, weights.matrix, 0, {tokens[count - 1]});
          alone.insert(alone.end(), last.begin(), last.end());
          if (count == 1 || count == 5 || count == 6) continue;
          const auto end = tokens.begin() + static_cast<ptrdiff_t>(count);
          ASSERT_EQ(RunProduct(*kernels, weights.matrix, 0, {tokens.begin(), end}), alone)
              << kernels->name << ", " << info.name << ", " << count << " tokens of " << columns;
        }
      }
    }
  }
}

TEST(Product, CarriesSumsAcrossCacheBlocks) {
  Noise noise(3);
  for (const TypeInfo& info : AllTypes()) {
    const size_t columns = info.type == TensorType::kInt8 ? 1056 : 1050;
    const GuardedMatrix wide(ShapeOf(info, ByteOrder::kLittle, 33, columns), 1, noise);
    ExpectProduct(wide.matrix, ExactTokens(5, wide.matrix.columns, noise));
  }
  const GuardedMatrix widest(ShapeOf(*FindType("q8_0"), ByteOrder::kBig, 2, 11008), 1, noise);
  ExpectProduct(widest.matrix, ExactTokens(1, 11008, noise));
}

TEST(Product, Int8GroupsMayStraddleRows) {
  Noise noise(4);
  for (const auto& [columns, group] :
       {std::pair{172, 64}, {1376, 64}, {96, 256}, {48, 16}, {96, 48}}) {
    Matrix shape = ShapeOf(InfoOf(TensorType::kInt8), ByteOrder::kLittle, 64, columns);
    shape.group = group;
    const GuardedMatrix weights(shape, 1, noise, 1);
    for (const size_t tokens : {1, 4}) {
      ExpectProduct(weights.matrix, ExactTokens(tokens, columns, noise));
    }
  }
}

void SetHalves(const GuardedMatrix& weights, const auto& next_half) {
  const TypeInfo& info = InfoOf(weights.matrix.type);
  for (size_t block = 0; block < weights.storage.span().size(); block += info.block_bytes) {
    for (const BlockField field : info.fields) {
      if (!field.is_half) continue;
      Store<uint16_t>(&weights.storage[block + field.offset], next_half(), weights.matrix.order);
    }
  }
}

bool HoldsHalves(const TypeInfo& info) {
  return info.block_values > 1 || info.type == TensorType::kF16;
}

TEST(Product, KeepsSubnormalAndHugeHalves) {
  Noise noise(5);
  ForEachTypeAndOrder([&](const TypeInfo& info, ByteOrder order) {
    if (!HoldsHalves(info)) return;
    const GuardedMatrix weights(ShapeOf(info, order, 32, 64), 1, noise);
    for (const uint32_t exponent : {0, 1, 30}) {
      SetHalves(weights, [&] { return (noise.Next() & 0x83ff) | exponent << 10; });
      for (const size_t tokens : {1, 3}) {
        ExpectProduct(weights.matrix, ExactTokens(tokens, weights.matrix.columns, noise));
      }
    }
  });
}

TEST(Product, ExtremeLevelsDoNotOverflow) {
  Noise noise(6);
  for (const TypeInfo& info : AllTypes()) {
    if (info.block_values == 1) continue;
    const GuardedMatrix weights(ShapeOf(info, ByteOrder::kLittle, 32, 32), 1, noise);
    const std::vector<float> ones(weights.matrix.columns, 1);
    const std::vector<float> minus_ones(ones.size(), -1);
    const std::vector<float> zeros(ones.size(), 0);
    for (const int filler : {0x00, 0x7f, 0x80, 0xff}) {
      std::ranges::fill(weights.storage.span(), static_cast<std::byte>(filler));
      SetHalves(weights, [] { return FloatToHalf(0.5F); });
      ExpectProduct(weights.matrix, {ones, minus_ones});
      ExpectProduct(weights.matrix, {ones, minus_ones, zeros});
    }
  }
}

TEST(Product, RoundsActivationsToTheNearestLevel) {
  Noise noise(7);
  // Identity weights hand back each activation as it was rounded.
  const TypeInfo& info = *FindType("q8_0");
  std::vector<float> identity(32 * 32);
  for (size_t i = 0; i < 32; ++i) identity[33 * i] = 127;
  const Guarded<std::byte> blocks(StorageBytes(info.type, identity.size()));
  EncoderOf(info.type)(identity, kNativeOrder, blocks.data());
  const Matrix matrix = {.type = info.type, .data = blocks.data(), .rows = 32, .columns = 32};
  for (const float peak : {1e-20F, 1.0F, 1e20F}) {
    std::vector<float> input(32);
    for (float& value : input) value = noise.Between(-peak, peak);
    for (const Kernels* kernels : AvailableKernels()) {
      const std::vector<float> output = RunProduct(*kernels, matrix, 0, {input});
      for (size_t i = 0; i < 32; ++i) ASSERT_NEAR(output[i] / 127, input[i], 0.501 * peak / 127);
    }
  }
}

TEST(Product, PassesOnWhatIsNotFinite) {
  Noise noise(8);
  for (const TypeInfo& info : AllTypes()) {
    const GuardedMatrix weights(ShapeOf(info, ByteOrder::kLittle, 32, 32), 1, noise);
    const auto expect_not_finite = [&](const std::vector<float>& input) {
      for (const Kernels* kernels : AvailableKernels()) {
        EXPECT_FALSE(std::isfinite(RunProduct(*kernels, weights.matrix, 0, {input})[9]))
            << info.name;
        EXPECT_FALSE(std::isfinite(RunProduct(*kernels, weights.matrix, 0, {3, input})[9]))
            << info.name;
      }
    };
    std::vector<float> input = ExactInputs(weights.matrix.columns, noise);
    input[5] = NAN;
    expect_not_finite(input);
    if (!HoldsHalves(info)) continue;
    SetHalves(weights, [] { return 0x7e00; });
    expect_not_finite(ExactInputs(weights.matrix.columns, noise));
  }
}

}  // namespace
}  // namespace ullm
