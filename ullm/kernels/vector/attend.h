#ifndef ULLM_KERNELS_VECTOR_ATTEND_H_
#define ULLM_KERNELS_VECTOR_ATTEND_H_

#include "ullm/kernels/attention.h"
#include "ullm/kernels/vector/elementwise.h"

namespace ullm {
namespace {

static_assert(kKvLanes == 16 && kScorePadding == kRunValues);

inline void LoadLanes(const float* row, F32 (&lanes)[4]) {
  for (size_t i = 0; i < 4; ++i) lanes[i] = Vectors(row)[i];
}

inline void LoadLanes(const int8_t* row, F32 (&lanes)[4]) {
  const I8 bytes = *reinterpret_cast<const I8*>(row);
  const I16 halves[2] = {vec_unpackh(bytes), vec_unpackl(bytes)};
  for (size_t i = 0; i < 2; ++i) {
    lanes[2 * i] = vec_ctf(vec_unpackh(halves[i]), 0);
    lanes[2 * i + 1] = vec_ctf(vec_unpackl(halves[i]), 0);
  }
}

// A float array with a row for each query.
struct Table {
  float* data;
  size_t stride;

  float* operator[](size_t query) const { return data + query * stride; }
  Table From(size_t query, size_t column) const { return {(*this)[query] + column, stride}; }
};

// `count` rows of 16 numbers, and as many bytes elsewhere that will be wanted next.
template <class Stored>
struct Strip {
  const Stored* rows;
  size_t stride;
  size_t count;
  const Stored* next;
};

// For each query q: out[q][0..16) += the sum of weights[q][i] * row i
template <size_t kQueries, class Stored>
[[gnu::flatten, gnu::noinline]] void AddWeightedRows(Table weights, Strip<Stored> strip,
                                                     Table out) {
  F32 sums[kQueries][4];
  for (size_t q = 0; q < kQueries; ++q) LoadLanes(out[q], sums[q]);
  const auto add_row = [&](auto weight_of) {
    F32 lanes[4];
    LoadLanes(strip.rows, lanes);
    strip.rows += strip.stride;
    for (size_t q = 0; q < kQueries; ++q) {
      for (size_t i = 0; i < 4; ++i) sums[q][i] = vec_madd(lanes[i], weight_of(q), sums[q][i]);
    }
  };
  size_t row = 0;
  for (; row + 4 <= strip.count; row += 4) {
    Unroll<kNeedsPrefetch ? 4 * kKvLanes * sizeof(Stored) / kShortLine : 0>([&](size_t line) {
      __builtin_prefetch(Raw(strip.next + row * kKvLanes) + line * kShortLine);
    });
    Unroll<4>(
        [&](auto k) { add_row([&](size_t q) { return Splat<k>(*Vectors(weights[q] + row)); }); });
  }
  for (; row < strip.count; ++row) add_row([&](size_t q) { return Floats(weights[q][row]); });
  for (size_t q = 0; q < kQueries; ++q) {
    for (size_t i = 0; i < 4; ++i) Vectors(out[q])[i] = sums[q][i];
  }
}

// Four queries at a time share each row's load and widening.
template <class Stored>
void AddWeightedRows(size_t queries, Table weights, const Strip<Stored>& strip, Table out) {
  constexpr decltype(&AddWeightedRows<1, Stored>) kByQueries[] = {
      AddWeightedRows<1, Stored>, AddWeightedRows<2, Stored>, AddWeightedRows<3, Stored>,
      AddWeightedRows<4, Stored>};
  for (size_t q = 0; q < queries; q += 4) {
    kByQueries[Min(4, queries - q) - 1](weights.From(q, 0), strip, out.From(q, 0));
  }
}

inline void Clear(float* values, size_t count) {
  for (size_t i = 0; i < count / 4; ++i) Vectors(values)[i] = Floats(0);
}

// Turns one query's `length` scores into the weights of the values, and the rest into zeros.
[[gnu::flatten]] inline void Weigh(const Attention& a, float* scores, size_t length,
                                   size_t padded) {
  const bool stepped = a.cache.type == KvType::kQ8;
  const auto mask = [&](float filler) {
    const U32 lanes = {0, 1, 2, 3};
    const U32 lengths = Words(static_cast<uint32_t>(length % 4));
    F32* vectors = Vectors(scores);
    if (length % 4 != 0) {
      vectors[length / 4] = Blend(Floats(filler), vectors[length / 4], vec_cmplt(lanes, lengths));
    }
    for (size_t i = (length + 3) / 4; i < padded / 4; ++i) vectors[i] = Floats(filler);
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
  // Values are taken in runs that stay in L1 while each column and query has its turn.
  constexpr size_t kValueRun = 128 / sizeof(Stored);
  const KvHead& cache = a.cache;
  const size_t width = cache.padded_size;
  const size_t longest = a.lengths[a.count - 1];
  const Table scores = {a.scores, (longest + kScorePadding - 1) / kScorePadding * kScorePadding};
  const Table queries = {const_cast<float*>(a.queries), width};
  const Table outputs = {a.outputs, width};

  Clear(scores.data, a.count * scores.stride);
  for (size_t first = 0; first < longest; first += kKvLanes) {
    const Stored* tile = reinterpret_cast<const Stored*>(cache.keys) + first * cache.head_size;
    const Strip<Stored> strip = {tile, kKvLanes, cache.head_size,
                                 tile + kKvLanes * cache.head_size};
    AddWeightedRows(a.count, queries, strip, scores.From(0, first));
  }

  for (size_t q = 0; q < a.count; ++q) Weigh(a, scores[q], a.lengths[q], scores.stride);

  Clear(outputs.data, a.count * width);
  for (size_t first = 0; first < longest; first += kValueRun) {
    const Stored* run = reinterpret_cast<const Stored*>(cache.values) + first * width;
    for (size_t column = 0; column < width; column += kKvLanes) {
      const Strip<Stored> strip = {run + column, width, Min(kValueRun, longest - first),
                                   run + kValueRun * (width + column)};
      AddWeightedRows(a.count, scores.From(0, first), strip, outputs.From(0, column));
    }
  }
}

inline void Attend(const Attention& attention) {
  if (attention.cache.type == KvType::kQ8) return AttendTo<int8_t>(attention);
  AttendTo<float>(attention);
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_ATTEND_H_
