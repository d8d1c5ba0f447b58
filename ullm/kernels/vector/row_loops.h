// The loops that the float and the quantised products share.
#ifndef ULLM_KERNELS_VECTOR_ROW_LOOPS_H_
#define ULLM_KERNELS_VECTOR_ROW_LOOPS_H_

#include "ullm/kernels/vector/rows.h"

namespace ullm {
namespace {

// Calls step() `count` times while `rows` moves along, with the cache filled ahead of it.
template <size_t kStepBytes, class Step>
void Stream(Rows& rows, size_t count, size_t cache_line, const Step& step) {
  // Four streams, this far ahead, cover a G5's 135 ns of latency at its full bandwidth and more.
  constexpr size_t kAhead = 256;
  for (; count > 0; --count, rows.Advance(kStepBytes)) {
    for (size_t line = 0; line < kStepBytes; line += kLongLine) rows.Prefetch(kAhead + line);
    if (kStepBytes > kShortLine && cache_line < kLongLine) {
      for (size_t line = kShortLine; line < kStepBytes; line += kShortLine) {
        if (line % kLongLine != 0) rows.Prefetch(kAhead + line);
      }
    }
    step();
  }
}

// A lane's store goes to the word that its address selects, so each lane is first copied to all.
inline void Scatter(F32 lanes, float* out, size_t spacing) {
  Unroll<4>([&](auto r) { vec_ste(Splat<r>(lanes), 0, out + r * spacing); });
}

// Rows `first` to `end`. Each is read with the three that follow it at intervals of `spacing`, so
// that memory sees four long streams. With a spacing of 0, a row is read four times over.
struct RowRange {
  size_t first;
  size_t end;
  size_t spacing;
};

// Cuts whole groups of rows into quarters. The rows that are left over have a spacing of 0.
void ForEachRowRange(const Product& product, auto multiply) {
  size_t row = product.first_row;
  while (product.end_row - row >= kRowGroup) {
    // An odd number of groups. With a round one, all four streams would fall in the same set of a
    // G5's 2-way L1 cache, and evict each other at every step.
    const size_t groups = ((product.end_row - row) / kRowGroup - 1) | 1;
    const size_t spacing = groups * kRowGroup / 4;
    multiply(RowRange{row, row + spacing, spacing});
    row += 4 * spacing;
  }
  if (row < product.end_row) multiply(RowRange{row, product.end_row, 0});
}

// A matrix times one token. kVecDot(rows, columns, input, cache_line) gives four rows' sums.
template <class Type, auto kVecDot>
[[gnu::flatten, gnu::noinline]] void MultiplyToken(const Product& product, size_t token,
                                                   RowRange range) {
  const Matrix matrix = *product.matrix;
  const size_t row_bytes = matrix.columns / Type::kValues * Type::kBytes;
  const size_t cache_line = product.cache_line;
  const std::byte* input = product.input + token * product.input_stride;
  float* output = product.output + token * product.output_stride;
  for (size_t row = range.first; row < range.end; ++row) {
    const Rows rows(matrix, matrix.data + row * row_bytes, range.spacing * row_bytes);
    Scatter(kVecDot(rows, matrix.columns, input, cache_line), output + row, range.spacing);
  }
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_ROW_LOOPS_H_
