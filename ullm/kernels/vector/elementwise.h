// Kernels over plain arrays of floats.
#ifndef ULLM_KERNELS_VECTOR_ELEMENTWISE_H_
#define ULLM_KERNELS_VECTOR_ELEMENTWISE_H_

#include "ullm/kernels/kernels.h"
#include "ullm/kernels/vector/types.h"

namespace ullm {
namespace {

// Eight vectors at a time keep the float unit's eight-cycle pipeline full.
constexpr size_t kChunkVectors = 8;
constexpr size_t kChunkValues = 4 * kChunkVectors;

struct Chunk {
  F32 vectors[kChunkVectors];

  template <class Make>
  static Chunk Of(Make make) {
    Chunk chunk;
    Unroll<kChunkVectors>([&](size_t i) { chunk.vectors[i] = make(i); });
    return chunk;
  }
  F32 operator[](size_t i) const { return vectors[i]; }
};

// A ragged or misaligned chunk goes through a copy. This is out of line to keep the loops tight.
[[gnu::noinline]] inline void CopyPadded(const float* values, size_t count, float padding,
                                         Chunk& chunk) {
  chunk = Chunk::Of([&](size_t) { return Floats(padding); });
  __builtin_memcpy(&chunk, values, count * sizeof(float));
}

// Up to kChunkValues values of an array, which is read in place only if kWhole.
template <bool kWhole>
struct ChunkRange {
  size_t first;
  size_t count;

  Chunk Load(const float* array, float padding = 0) const {
    if constexpr (kWhole) {
      return Chunk::Of([&](size_t i) { return Vectors(array + first)[i]; });
    }
    Chunk copy;
    CopyPadded(array + first, count, padding, copy);
    return copy;
  }

  void Store(float* array, const Chunk& chunk) const {
    if constexpr (kWhole) {
      Unroll<kChunkVectors>([&](size_t i) { Vectors(array + first)[i] = chunk[i]; });
    } else {
      __builtin_memcpy(array + first, &chunk, count * sizeof(float));
    }
  }
};

// Calls body(range) across `count` values of `arrays`.
template <class Body, class... Arrays>
void ForEachChunk(size_t count, const Body& body, Arrays... arrays) {
  size_t first = 0;
  if ((reinterpret_cast<uintptr_t>(arrays) | ...) % 16 == 0) {
    for (; first + kChunkValues <= count; first += kChunkValues) {
      body(ChunkRange<true>{first, kChunkValues});
    }
  }
  for (; first < count; first += kChunkValues) {
    body(ChunkRange<false>{first, Min(kChunkValues, count - first)});
  }
}

constexpr float kMinusInfinity = -__builtin_inff();

inline F32 Largest(const float* values, size_t count) {
  F32 largest = Floats(kMinusInfinity);
  const auto step = [&](auto range) {
    largest =
        vec_max(largest, Fold<kChunkVectors>(range.Load(values, kMinusInfinity).vectors, kLarger));
  };
  ForEachChunk(count, step, values);
  return Across(largest, kLarger);
}

// out = exp((values - max) * scale). Returns the inverse of their sum.
inline F32 Exponentiate(const float* values, size_t count, float scale, float* out) {
  const F32 largest = Largest(values, count);
  const F32 scales = Floats(scale);
  F32 sum = Floats(0);
  const auto step = [&](auto range) {
    const Chunk x = range.Load(values, kMinusInfinity);
    const Chunk y = Chunk::Of([&](size_t i) { return Exp(Times(vec_sub(x[i], largest), scales)); });
    sum = vec_add(sum, Fold<kChunkVectors>(y.vectors, kPlus));
    range.Store(out, y);
  };
  ForEachChunk(count, step, values, out);
  return Reciprocal(Across(sum, kPlus));
}

// out = combine(left, right), vector by vector.
template <class Combine>
void Zip(const float* left, const float* right, size_t count, float* out, Combine combine) {
  const auto step = [&](auto range) {
    const Chunk a = range.Load(left);
    const Chunk b = range.Load(right);
    range.Store(out, Chunk::Of([&](size_t i) { return combine(a[i], b[i]); }));
  };
  ForEachChunk(count, step, left, right, out);
}

[[gnu::flatten]] inline void Softmax(const float* values, size_t count, float scale, float* out) {
  const F32 factor = Exponentiate(values, count, scale, out);
  Zip(out, out, count, out, [&](F32 x, F32) { return Times(x, factor); });
}

[[gnu::flatten]] inline void AddScaled(const float* left, const float* right, float scale,
                                       size_t count, float* out) {
  const F32 scales = Floats(scale);
  Zip(left, right, count, out, [&](F32 a, F32 b) { return vec_madd(b, scales, a); });
}

[[gnu::flatten]] inline void Swiglu(const float* gates, const float* values, size_t count,
                                    float* out) {
  Zip(gates, values, count, out,
      [](F32 gate, F32 value) { return Times(Times(gate, value), Sigmoid(gate)); });
}

[[gnu::flatten]] inline void Geglu(const float* gates, const float* values, size_t count,
                                   float* out) {
  Zip(gates, values, count, out, [](F32 gate, F32 value) {
    const F32 slope = vec_madd(Times(gate, gate), Floats(kGeluCubic), Floats(kGeluLinear));
    return Times(Times(gate, value), Sigmoid(Times(gate, slope)));
  });
}

[[gnu::flatten]] inline void RmsNorm(const float* values, const float* gains, size_t count,
                                     float epsilon, float* out) {
  Chunk squares = {};
  const auto step = [&](auto range) {
    const Chunk x = range.Load(values);
    squares = Chunk::Of([&](size_t i) { return vec_madd(x[i], x[i], squares[i]); });
  };
  ForEachChunk(count, step, values);
  const float sum = Across(Fold<kChunkVectors>(squares.vectors, kPlus), kPlus)[0];
  const F32 factor = Floats(1 / __builtin_sqrtf(sum / static_cast<float>(count) + epsilon));
  Zip(values, gains, count, out, [&](F32 x, F32 gain) { return Times(Times(x, factor), gain); });
}

// Heads are short and often no multiple of a chunk, so these two go in smaller steps.

[[gnu::flatten]] inline float Peak(const float* values, size_t count) {
  U32 peak = Words(0);
  const auto take = [&](const F32* x) {
    const U32 bits[] = {MagnitudeBits(x[0]), MagnitudeBits(x[1]), MagnitudeBits(x[2]),
                        MagnitudeBits(x[3])};
    peak = vec_max(peak, Fold<4>(bits, kLarger));
  };
  const size_t whole = reinterpret_cast<uintptr_t>(values) % 16 == 0 ? count / 16 * 16 : 0;
  for (size_t i = 0; i < whole; i += 16) take(Vectors(values + i));
  for (size_t i = whole; i < count; i += 16) {
    take(ChunkRange<false>{i, Min(16, count - i)}.Load(values).vectors);
  }
  return As<F32>(Across(peak, kLarger))[0];
}

[[gnu::flatten]] inline void RoundToBytes(const float* values, size_t count, float step,
                                          uint8_t* out) {
  const F32 inverse = InverseStep(Floats(step));
  const auto round = [&](const F32* x) { return ToUnsigned(As<U8>(RoundToBytes(x, inverse))); };
  const bool aligned =
      (reinterpret_cast<uintptr_t>(values) | reinterpret_cast<uintptr_t>(out)) % 16 == 0;
  const size_t whole = aligned ? count / 16 * 16 : 0;
  for (size_t i = 0; i < whole; i += 16) vec_st(round(Vectors(values + i)), 0, out + i);
  for (size_t i = whole; i < count; i += 16) {
    const ChunkRange<false> range = {i, Min(16, count - i)};
    const U8 bytes = round(range.Load(values).vectors);
    __builtin_memcpy(out + i, &bytes, range.count);
  }
}

// Calls visit(first, end) for each chunk that holds a value of at least `floor`.
template <class Visit>
void VisitChunksThatReach(const float* values, size_t count, F32 floor, const Visit& visit) {
  const auto step = [&](auto range) {
    const F32 largest = Fold<kChunkVectors>(range.Load(values, kMinusInfinity).vectors, kLarger);
    if (vec_any_ge(largest, floor)) visit(range.first, range.first + range.count);
  };
  ForEachChunk(count, step, values);
}

[[gnu::flatten]] inline size_t Argmax(const float* values, size_t count) {
  const F32 largest = Largest(values, count);
  size_t index = count;
  VisitChunksThatReach(values, count, largest, [&](size_t first, size_t end) {
    for (size_t i = first; i < end && index == count; ++i) {
      if (values[i] >= largest[0]) index = i;
    }
  });
  return index < count ? index : 0;
}

[[gnu::flatten]] inline size_t Select(const float* values, size_t count, float floor,
                                      uint32_t* indexes) {
  size_t found = 0;
  const F32 floors = Floats(floor);
  VisitChunksThatReach(values, count, floors, [&](size_t first, size_t end) {
    for (size_t i = first; i < end; ++i) {
      if (values[i] >= floor) indexes[found++] = static_cast<uint32_t>(i);
    }
  });
  return found;
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_ELEMENTWISE_H_
