// Matrix products, for float and for quantised weights.
#ifndef ULLM_KERNELS_SCALAR_PRODUCT_H_
#define ULLM_KERNELS_SCALAR_PRODUCT_H_

#include "ullm/kernels/kernels.h"
#include "ullm/kernels/scalar/numbers.h"

namespace ullm {
namespace {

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

// The levels are widened: a G3 loads signed halfwords but not signed bytes, and x86 multiplies
// them.
struct alignas(16) InputBlock {
  int16_t levels[kInputBlockValues];
  float step;
  float totals[2];  // Of the values in each half, for the weights' minimums.
};

constexpr size_t kInputBlockBytes = sizeof(InputBlock);

inline void QuantizeRow(const float* values, size_t count, std::byte* blocks) {
  auto* block = reinterpret_cast<InputBlock*>(blocks);
  for (size_t first = 0; first < count; first += kInputBlockValues, ++block) {
    block->step = Peak(values + first, kInputBlockValues) / 127;
    uint8_t bytes[kInputBlockValues];
    RoundToBytes(values + first, kInputBlockValues, block->step, bytes);
    for (size_t i = 0; i < kInputBlockValues; ++i) {
      block->levels[i] = static_cast<int16_t>(bytes[i] - kKvZero);
    }
    for (size_t half = 0; half < 2; ++half) {
      int total = 0;
      for (size_t i = 0; i < 16; ++i) total += block->levels[16 * half + i];
      block->totals[half] = Times(block->step, total);
    }
  }
}

template <class Type>
float AddDot(float sum, const Unpacked& group, const InputBlock& input) {
  constexpr size_t kLength = 32 / Type::kParts;
  for (size_t part = 0; part < Type::kParts; ++part) {
    int dot = 0;
    for (size_t i = part * kLength; i < (part + 1) * kLength; ++i) {
      dot += group.levels[i] * input.levels[i];
    }
    sum = MultiplyAdd(group.scale[part] * input.step, static_cast<float>(dot), sum);
    if constexpr (kHasMin<Type>) {
      const float* totals = input.totals;
      sum = MultiplyAdd(group.min[part], Type::kParts == 1 ? totals[0] + totals[1] : totals[part],
                        sum);
    }
  }
  return sum;
}

// Group `index` of the matrix, counting on from one row into the next.
template <class Type>
Unpacked UnpackGroup(const Matrix& matrix, size_t index) {
  constexpr size_t kGroups = Type::kValues / 32;
  const bool swapped = matrix.order != kNativeOrder;
  Unpacked group;
  Type::Unpack({matrix.data + index / kGroups * Type::kBytes, swapped}, index % kGroups, group);
  if constexpr (!requires { Type::kScale; }) {
    const size_t scale = index * 32 >> __builtin_ctzl(matrix.group);
    group.scale[0] = FloatOf(Load32(matrix.scales + scale * sizeof(float), swapped));
  }
  return group;
}

// One token uses each group as it is unpacked. It sums in the same order as a batch does.
template <class Type>
[[gnu::flatten]] void MultiplyToken(const Product& p) {
  const Matrix matrix = *p.matrix;
  const size_t row_groups = matrix.columns / 32;
  const auto* inputs = reinterpret_cast<const InputBlock*>(p.input);
  for (size_t row = p.first_row; row < p.end_row; ++row) {
    float sum = 0;
    for (size_t i = 0; i < row_groups; ++i) {
      sum = AddDot<Type>(sum, UnpackGroup<Type>(matrix, row * row_groups + i), inputs[i]);
    }
    p.output[row] = sum;
  }
}

template <class Type>
[[gnu::flatten]] void MultiplyBatch(const Product& p) {
  constexpr size_t kMostGroups = kUnpackedBytes / sizeof(Unpacked);
  const Matrix matrix = *p.matrix;
  const size_t row_groups = matrix.columns / 32;
  auto* groups = reinterpret_cast<Unpacked*>(p.scratch);
  for (size_t row = p.first_row; row < p.end_row; ++row) {
    for (size_t first = 0; first < row_groups; first += kMostGroups) {
      const size_t count = Min(kMostGroups, row_groups - first);
      for (size_t i = 0; i < count; ++i) {
        groups[i] = UnpackGroup<Type>(matrix, row * row_groups + first + i);
      }
      for (size_t token = 0; token < p.tokens; ++token) {
        const auto* inputs = reinterpret_cast<const InputBlock*>(p.input + token * p.input_stride);
        float& output = p.output[token * p.output_stride + row];
        float sum = first == 0 ? 0 : output;
        for (size_t i = 0; i < count; ++i) sum = AddDot<Type>(sum, groups[i], inputs[first + i]);
        output = sum;
      }
    }
  }
}

template <class Type>
void MultiplyQuantized(const Product& product) {
  if (product.tokens == 1) return MultiplyToken<Type>(product);
  MultiplyBatch<Type>(product);
}

template <class Type>
constexpr ProductKernels kFloats = {nullptr, MultiplyFloats<Type>};

template <class Type>
constexpr ProductKernels kQuantized = {QuantizeRow, MultiplyQuantized<Type>};

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_SCALAR_PRODUCT_H_
