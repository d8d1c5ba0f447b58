#ifndef ULLM_KERNELS_SCALAR_FLOAT_PRODUCT_H_
#define ULLM_KERNELS_SCALAR_FLOAT_PRODUCT_H_

#include "ullm/kernels/product.h"
#include "ullm/kernels/scalar/numbers.h"

namespace ullm {
namespace {

struct F32 {
  static constexpr size_t kBytes = 4;
  static float Read(const std::byte* at, bool swapped) { return FloatOf(Load32(at, swapped)); }
};

struct F16 {
  static constexpr size_t kBytes = 2;
  static float Read(const std::byte* at, bool swapped) { return WidenHalf(Load16(at, swapped)); }
};

struct Bf16 {
  static constexpr size_t kBytes = 2;
  static float Read(const std::byte* at, bool swapped) {
    return FloatOf(uint32_t{Load16(at, swapped)} << 16);
  }
};

// kRows rows, `step` apart, times kTokens tokens. Each sum runs in the same order in every shape.
template <class Type, bool kSwapped, size_t kRows, size_t kTokens>
void MultiplyFloatTile(const Product& p, size_t row, size_t step, size_t token) {
  const size_t columns = p.matrix->columns;
  const std::byte* weights = p.matrix->data + row * columns * Type::kBytes;
  const auto* inputs = reinterpret_cast<const float*>(p.input + token * p.input_stride);
  const size_t input_stride = p.input_stride / sizeof(float);

  float sums[kRows][kTokens][kLanes] = {};
  const auto add = [&](size_t column, size_t lane) {
    for (size_t r = 0; r < kRows; ++r) {
      const float weight =
          Type::Read(weights + (r * step * columns + column) * Type::kBytes, kSwapped);
      for (size_t t = 0; t < kTokens; ++t) {
        sums[r][t][lane] += weight * inputs[t * input_stride + column];
      }
    }
  };
  size_t column = 0;
  for (; column + kLanes <= columns; column += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) add(column + lane, lane);
  }
  for (; column < columns; ++column) add(column, 0);

  for (size_t r = 0; r < kRows; ++r) {
    for (size_t t = 0; t < kTokens; ++t) {
      p.output[(token + t) * p.output_stride + row + r * step] =
          Sum(kLanes, [&](size_t lane) { return sums[r][t][lane]; });
    }
  }
}

// Four rows at a time, one from each quarter, so that memory sees four long streams.
template <class Type, bool kSwapped>
void MultiplyFloatRows(const Product& p) {
  const size_t quarter = (p.end_row - p.first_row) / 4;
  for (size_t row = p.first_row; row < p.first_row + quarter; ++row) {
    size_t token = 0;
    for (; token + 4 <= p.tokens; token += 4) {
      for (size_t r = 0; r < 4; ++r) {
        MultiplyFloatTile<Type, kSwapped, 1, 4>(p, row + r * quarter, 0, token);
      }
    }
    for (; token < p.tokens; ++token)
      MultiplyFloatTile<Type, kSwapped, 4, 1>(p, row, quarter, token);
  }
  for (size_t row = p.first_row + 4 * quarter; row < p.end_row; ++row) {
    for (size_t token = 0; token < p.tokens; ++token) {
      MultiplyFloatTile<Type, kSwapped, 4, 1>(p, row, 0, token);
    }
  }
}

template <class Type>
void MultiplyFloats(const Product& product) {
  if (product.matrix->order == kNativeOrder) return MultiplyFloatRows<Type, false>(product);
  MultiplyFloatRows<Type, true>(product);
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_SCALAR_FLOAT_PRODUCT_H_
