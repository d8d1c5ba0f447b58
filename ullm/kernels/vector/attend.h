// Attention. Both of its halves are weighted sums of rows that are 16 numbers wide.
#ifndef ULLM_KERNELS_VECTOR_ATTEND_H_
#define ULLM_KERNELS_VECTOR_ATTEND_H_

#include "ullm/kernels/kernels.h"
#include "ullm/kernels/vector/elementwise.h"
#include "ullm/kernels/vector/integer_product.h"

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

static_assert(kScorePadding == kChunkValues);

inline void Clear(float* values, size_t count) {
  for (size_t i = 0; i < count / 4; ++i) Vectors(values)[i] = Floats(0);
}

// Turns the scores that one query attends to into the weights of the values, and the rest into
// zeros.
[[gnu::flatten]] inline void ScoresToWeights(const Attention& a, float* scores, size_t length,
                                             size_t padded) {
  const bool stepped = a.cache.type == KvType::kQ8;
  const size_t start = WindowStart(length, a.window);
  const auto mask = [&](float filler) {
    const U32 lanes = {0, 1, 2, 3};
    const U32 lengths = Words(static_cast<uint32_t>(length % 4));
    F32* vectors = Vectors(scores);
    if (length % 4 != 0) {
      vectors[length / 4] = Blend(Floats(filler), vectors[length / 4], vec_cmplt(lanes, lengths));
    }
    for (size_t i = (length + 3) / 4; i < padded / 4; ++i) vectors[i] = Floats(filler);
    for (size_t i = 0; i < start; ++i) scores[i] = filler;
  };
  if (stepped) Zip(scores, a.cache.key_steps, padded, scores, Times);
  mask(kMinusInfinity);
  const F32 factor = Exponentiate(scores, padded, a.scale, scores);
  if (stepped) {
    Zip(scores, a.cache.value_steps, padded, scores,
        [&](F32 x, F32 step) { return Times(Times(x, factor), step); });
    mask(0);  // A step left from a truncated sequence might be anything.
  } else {
    Zip(scores, scores, padded, scores, [&](F32 x, F32) { return Times(x, factor); });
  }
}

template <class Stored>
void AttendTo(const Attention& a) {
  // Values are taken in runs that stay in L1 until every column and query has used them.
  constexpr size_t kValueRun = kMostStripRows / sizeof(Stored);
  const KvHead& cache = a.cache;
  const size_t width = cache.padded_size;
  const size_t longest = a.lengths[a.count - 1];
  const QueryRows scores = {a.scores,
                            (longest + kScorePadding - 1) / kScorePadding * kScorePadding};
  const QueryRows queries = {const_cast<float*>(a.queries), width};
  const QueryRows outputs = {a.outputs, width};

  Clear(scores.data, a.count * scores.stride);
  for (size_t i = 0; i < cache.head_size; i += kMostStripRows) {
    const Weights<Stored> weights(queries.From(0, i), a.count,
                                  Min(kMostStripRows, cache.head_size - i));
    for (size_t first = 0; first < longest; first += kKvLanes) {
      const Stored* keys =
          reinterpret_cast<const Stored*>(cache.keys) + first * width + i * kKvLanes;
      AddWeightedRows(weights, a.count, {keys, kKvLanes, keys + kKvLanes * width},
                      scores.From(0, first));
    }
  }

  for (size_t q = 0; q < a.count; ++q) ScoresToWeights(a, scores[q], a.lengths[q], scores.stride);

  Clear(outputs.data, a.count * width);
  for (size_t first = 0; first < longest; first += kValueRun) {
    const Weights<Stored> weights(scores.From(0, first), a.count, Min(kValueRun, longest - first));
    const Stored* run = reinterpret_cast<const Stored*>(cache.values) + first * width;
    for (size_t column = 0; column < width; column += kKvLanes) {
      const Strip<Stored> strip = {run + column * kKvDepth<Stored>, width,
                                   run + kValueRun * (width + column)};
      AddWeightedRows(weights, a.count, strip, outputs.From(0, column));
    }
  }
}

inline void Attend(const Attention& attention) {
  if (attention.cache.type == KvType::kQ8) return AttendTo<uint8_t>(attention);
  AttendTo<float>(attention);
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_ATTEND_H_
