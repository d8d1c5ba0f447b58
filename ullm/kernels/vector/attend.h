#ifndef ULLM_KERNELS_VECTOR_ATTEND_H_
#define ULLM_KERNELS_VECTOR_ATTEND_H_

#include "ullm/kernels/vector/strips.h"

namespace ullm {
namespace {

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
      const Stored* tile =
          reinterpret_cast<const Stored*>(cache.keys) + first * width + i * kKvLanes;
      AddWeightedRows(weights, a.count, {tile, kKvLanes, tile + kKvLanes * width},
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
