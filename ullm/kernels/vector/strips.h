// Weighted sums of rows that are 16 numbers wide, which is what both halves of attention come to.
#ifndef ULLM_KERNELS_VECTOR_STRIPS_H_
#define ULLM_KERNELS_VECTOR_STRIPS_H_

#include "ullm/kernels/attention.h"
#include "ullm/kernels/vector/elementwise.h"
#include "ullm/kernels/vector/input.h"

namespace ullm {
namespace {

static_assert(kKvLanes == 16 && kKvDepth<uint8_t> == 4 && kChunkValues == kInputBlockValues);

constexpr size_t kMostStripRows = 128;

// A float array with a row for each query.
struct QueryRows {
  float* data;
  size_t stride;

  float* operator[](size_t query) const { return data + query * stride; }
  QueryRows From(size_t query, size_t column) const { return {(*this)[query] + column, stride}; }
};

// Rows of 16 numbers, and as many bytes elsewhere that will be wanted next.
template <class Stored>
struct Strip {
  const Stored* rows;
  size_t stride;
  const Stored* next;

  // Returns the next four rows' start, and steps over them.
  const Stored* TakeFour() {
    Unroll<kNeedsPrefetch ? 4 * kKvLanes * sizeof(Stored) / kShortLine : 0>(
        [&](size_t line) { PrefetchLine(next, line * kShortLine); });
    next += 4 * kKvLanes;
    rows += 4 * stride;
    return rows - 4 * stride;
  }
};

// Each query's weights for `rows` rows, in the form that suits a strip of Stored.
// Add<kQueries>(first, strip, out) does out[q][0..16) += the sum of weights[first + q][i] * row i.
template <class Stored>
class Weights;

template <>
class Weights<float> {
 public:
  Weights(QueryRows weights, size_t /*queries*/, size_t rows) : weights_(weights), rows_(rows) {}

  template <size_t kQueries>
  [[gnu::flatten, gnu::noinline]] void Add(size_t first, Strip<float> strip, QueryRows out) const {
    const QueryRows weights = weights_.From(first, 0);
    F32 sums[kQueries][4];
    for (size_t q = 0; q < kQueries; ++q) {
      for (size_t i = 0; i < 4; ++i) sums[q][i] = Vectors(out[q])[i];
    }
    const auto add_row = [&](const float* row, auto weight_of) {
      for (size_t q = 0; q < kQueries; ++q) {
        for (size_t i = 0; i < 4; ++i) {
          sums[q][i] = vec_madd(Vectors(row)[i], weight_of(q), sums[q][i]);
        }
      }
    };
    size_t row = 0;
    for (; row + 4 <= rows_; row += 4) {
      const float* four = strip.TakeFour();
      Unroll<4>([&](auto k) {
        add_row(four + k * strip.stride,
                [&](size_t q) { return Splat<k>(*Vectors(weights[q] + row)); });
      });
    }
    for (; row < rows_; ++row, strip.rows += strip.stride) {
      add_row(strip.rows, [&](size_t q) { return Floats(weights[q][row]); });
    }
    for (size_t q = 0; q < kQueries; ++q) {
      for (size_t i = 0; i < 4; ++i) Vectors(out[q])[i] = sums[q][i];
    }
  }

 private:
  QueryRows weights_;
  size_t rows_;
};

// The weights are rounded as a matrix product's activations are. A word of the strip holds one lane
// of four rows, so each vmsummbm takes four lanes through four rows.
template <>
class Weights<uint8_t> {
 public:
  [[gnu::flatten, gnu::noinline]] Weights(QueryRows weights, size_t queries, size_t rows)
      : rows_(rows) {
    for (size_t q = 0; q < queries; ++q) {
      const auto round = [&](auto window) {
        QuantizeBlock(window.Load(weights[q]).vectors,
                      &blocks_[window.first / kInputBlockValues][q]);
      };
      ForEachChunk(rows, round, weights[q]);
    }
  }

  template <size_t kQueries>
  [[gnu::flatten, gnu::noinline]] void Add(size_t first, Strip<uint8_t> strip,
                                           QueryRows out) const {
    for (size_t row = 0; row < rows_; row += kInputBlockValues) {
      const Block* blocks = blocks_[row / kInputBlockValues] + first;
      I32 dots[kQueries][4];
      const auto for_each_dot = [&](auto body) {
        Unroll<4>([&](size_t i) { Unroll<kQueries>([&](size_t q) { body(q, i); }); });
      };
      const auto add_half = [&](size_t half) {
        Unroll<4>([&](auto word) {
          const uint8_t* four = strip.TakeFour();
          for_each_dot([&](size_t q, size_t i) {
            const auto levels = As<I8>(Splat<word>(As<I32>(blocks[q].levels[half])));
            dots[q][i] = vec_msum(levels, LoadAligned<U8>(four, 16 * i), dots[q][i]);
          });
        });
      };
      for_each_dot([&](size_t q, size_t i) { dots[q][i] = blocks[q].DotStart(); });
      add_half(0);
      if (row + 16 < rows_) add_half(1);
      F32 products[kQueries][4];
      for_each_dot([&](size_t q, size_t i) { products[q][i] = blocks[q].Scale(dots[q][i]); });
      for_each_dot([&](size_t q, size_t i) {
        Vectors(out[q])[i] = vec_add(Vectors(out[q])[i], products[q][i]);
      });
    }
  }

 private:
  using Block = InputGroup<QuantScheme{.zero_point = kKvZero}>;

  Block blocks_[kMostStripRows / kInputBlockValues][kMostQueries];
  size_t rows_;
};

// Four queries at a time share each row's load.
template <class Stored>
void AddWeightedRows(const Weights<Stored>& weights, size_t queries, const Strip<Stored>& strip,
                     QueryRows out) {
  size_t q = 0;
  for (; q + 4 <= queries; q += 4) weights.template Add<4>(q, strip, out.From(q, 0));
  Unroll<3>([&](auto fewer) {
    if (queries - q == 3 - fewer) weights.template Add<3 - fewer>(q, strip, out.From(q, 0));
  });
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_STRIPS_H_
