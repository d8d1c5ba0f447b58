#ifndef ULLM_KERNELS_SCALAR_FLOAT_PRODUCT_H_
#define ULLM_KERNELS_SCALAR_FLOAT_PRODUCT_H_

#include "ullm/kernels/product.h"
#include "ullm/kernels/scalar/numbers.h"

namespace ullm {
namespace {

struct Float32 {
  static constexpr size_t kBytes = 4;
  static float Read(const std::byte* at, bool swapped) { return FloatOf(Load32(at, swapped)); }
};

struct Float16 {
  static constexpr size_t kBytes = 2;
  static float Read(const std::byte* at, bool swapped) { return WidenHalf(Load16(at, swapped)); }
};

struct BrainFloat16 {
  static constexpr size_t kBytes = 2;
  static float Read(const std::byte* at, bool swapped) {
    return FloatOf(uint32_t{Load16(at, swapped)} << 16);
  }
};

// Four rows, `spacing` apart, times kTokens tokens. Each sum runs in the same order for any
// kTokens.
template <class Type, bool kSwapped, size_t kTokens>
[[gnu::flatten]] void MultiplyFloatTile(const Product& p, size_t row, size_t spacing,
                                        size_t token) {
  const size_t columns = p.matrix->columns;
  const std::byte* weights = p.matrix->data + row * columns * Type::kBytes;
  const auto weight = [&](size_t r, size_t column) {
    return Type::Read(weights + (r * spacing * columns + column) * Type::kBytes, kSwapped);
  };
  const auto input = [&](size_t t) {
    return reinterpret_cast<const float*>(p.input + (token + t) * p.input_stride);
  };

  Lanes sums[4][kTokens] = {};
  const size_t whole = columns / kLanes * kLanes;
  for (size_t column = 0; column < whole; column += kLanes) {
#pragma GCC unroll 4
    for (size_t r = 0; r < 4; ++r) {
      const Lanes lanes = Gather([&](size_t lane) { return weight(r, column + lane); });
      for (size_t t = 0; t < kTokens; ++t) {
        const Lanes inputs = Gather([&](size_t lane) { return input(t)[column + lane]; });
        sums[r][t] = MultiplyAdd(lanes, inputs, sums[r][t]);
      }
    }
  }

#pragma GCC unroll 4
  for (size_t r = 0; r < 4; ++r) {
    for (size_t t = 0; t < kTokens; ++t) {
      float sum = Total(sums[r][t]);
      for (size_t column = whole; column < columns; ++column) {
        sum = MultiplyAdd(weight(r, column), input(t)[column], sum);
      }
      p.output[(token + t) * p.output_stride + row + r * spacing] = sum;
    }
  }
}

// One row from each quarter at a time, so that memory sees four long streams. A row that is left
// over is read four times.
template <class Type, bool kSwapped>
void MultiplyFloatRows(const Product& p) {
  constexpr size_t kTileTokens = 3;  // Twelve sums leave x86-64 just enough registers.
  const auto multiply = [&](size_t row, size_t spacing) {
    size_t token = 0;
    for (; token + kTileTokens <= p.tokens; token += kTileTokens) {
      MultiplyFloatTile<Type, kSwapped, kTileTokens>(p, row, spacing, token);
    }
    for (; token < p.tokens; ++token) MultiplyFloatTile<Type, kSwapped, 1>(p, row, spacing, token);
  };
  const size_t quarter = (p.end_row - p.first_row) / 4;
  for (size_t row = p.first_row; row < p.first_row + quarter; ++row) multiply(row, quarter);
  for (size_t row = p.first_row + 4 * quarter; row < p.end_row; ++row) multiply(row, 0);
}

template <class Type>
void MultiplyFloats(const Product& product) {
  if (product.matrix->order == kNativeOrder) return MultiplyFloatRows<Type, false>(product);
  MultiplyFloatRows<Type, true>(product);
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_SCALAR_FLOAT_PRODUCT_H_
