// Kernels over plain arrays of floats.
#ifndef ULLM_KERNELS_VECTOR_ELEMENTWISE_H_
#define ULLM_KERNELS_VECTOR_ELEMENTWISE_H_

#include "ullm/kernels/vector/math.h"

namespace ullm {
namespace {

// Eight vectors at a time keep the float unit's eight-cycle pipeline full.
constexpr size_t kRunVectors = 8;
constexpr size_t kRunValues = 4 * kRunVectors;

struct Run {
  F32 vectors[kRunVectors];

  template <class Make>
  static Run Of(Make make) {
    Run run;
    Unroll<kRunVectors>([&](size_t i) { run.vectors[i] = make(i); });
    return run;
  }
  F32 operator[](size_t i) const { return vectors[i]; }
};

// A ragged or misaligned run goes through a copy. This is out of line to keep the loops tight.
[[gnu::noinline]] inline void CopyPadded(const float* values, size_t count, float padding,
                                         Run& run) {
  run = Run::Of([&](size_t) { return Floats(padding); });
  __builtin_memcpy(&run, values, count * sizeof(float));
}

// Up to kRunValues values of an array, which is read in place only if kWhole.
template <bool kWhole>
struct Window {
  size_t first;
  size_t count;

  Run Load(const float* array, float padding = 0) const {
    if constexpr (kWhole) {
      return Run::Of([&](size_t i) { return Vectors(array + first)[i]; });
    }
    Run copy;
    CopyPadded(array + first, count, padding, copy);
    return copy;
  }

  void Store(float* array, const Run& run) const {
    if constexpr (kWhole) {
      Unroll<kRunVectors>([&](size_t i) { Vectors(array + first)[i] = run[i]; });
    } else {
      __builtin_memcpy(array + first, &run, count * sizeof(float));
    }
  }
};

// Calls body(window) across `count` values of `arrays`.
template <class Body, class... Arrays>
void ForEachWindow(size_t count, const Body& body, Arrays... arrays) {
  size_t first = 0;
  if ((reinterpret_cast<uintptr_t>(arrays) | ...) % 16 == 0) {
    for (; first + kRunValues <= count; first += kRunValues) body(Window<true>{first, kRunValues});
  }
  for (; first < count; first += kRunValues) {
    body(Window<false>{first, Min(kRunValues, count - first)});
  }
}

constexpr float kMinusInfinity = -__builtin_inff();

inline F32 Largest(const float* values, size_t count) {
  F32 largest = Floats(kMinusInfinity);
  const auto step = [&](auto window) {
    largest =
        vec_max(largest, Fold<kRunVectors>(window.Load(values, kMinusInfinity).vectors, kLarger));
  };
  ForEachWindow(count, step, values);
  return Across(largest, kLarger);
}

// out = exp((values - max) * scale). Returns the inverse of their sum.
inline F32 Exponentiate(const float* values, size_t count, float scale, float* out) {
  const F32 largest = Largest(values, count);
  const F32 scales = Floats(scale);
  F32 sum = Floats(0);
  const auto step = [&](auto window) {
    const Run x = window.Load(values, kMinusInfinity);
    const Run y = Run::Of([&](size_t i) { return Exp(Times(vec_sub(x[i], largest), scales)); });
    sum = vec_add(sum, Fold<kRunVectors>(y.vectors, kPlus));
    window.Store(out, y);
  };
  ForEachWindow(count, step, values, out);
  return Reciprocal(Across(sum, kPlus));
}

// out = combine(left, right), vector by vector.
template <class Combine>
void Zip(const float* left, const float* right, size_t count, float* out, Combine combine) {
  const auto step = [&](auto window) {
    const Run a = window.Load(left);
    const Run b = window.Load(right);
    window.Store(out, Run::Of([&](size_t i) { return combine(a[i], b[i]); }));
  };
  ForEachWindow(count, step, left, right, out);
}

[[gnu::flatten]] inline void Softmax(const float* values, size_t count, float scale, float* out) {
  const F32 factor = Exponentiate(values, count, scale, out);
  Zip(out, out, count, out, [&](F32 x, F32) { return Times(x, factor); });
}

[[gnu::flatten]] inline void Add(const float* left, const float* right, size_t count, float* out) {
  Zip(left, right, count, out, kPlus);
}

[[gnu::flatten]] inline void Swiglu(const float* gates, const float* values, size_t count,
                                    float* out) {
  Zip(gates, values, count, out, [](F32 gate, F32 value) {
    const F32 decay = Exp(vec_min(vec_xor(gate, Floats(-0.0F)), Floats(kExpLimit)));
    return Times(Times(gate, value), Reciprocal(vec_add(decay, Floats(1))));
  });
}

[[gnu::flatten]] inline void RmsNorm(const float* values, const float* gains, size_t count,
                                     float epsilon, float* out) {
  Run squares = {};
  const auto step = [&](auto window) {
    const Run x = window.Load(values);
    squares = Run::Of([&](size_t i) { return vec_madd(x[i], x[i], squares[i]); });
  };
  ForEachWindow(count, step, values);
  const float sum = Across(Fold<kRunVectors>(squares.vectors, kPlus), kPlus)[0];
  const F32 factor = Floats(1 / __builtin_sqrtf(sum / static_cast<float>(count) + epsilon));
  Zip(values, gains, count, out, [&](F32 x, F32 gain) { return Times(Times(x, factor), gain); });
}

// Heads are short and often no multiple of a run, so these two go in smaller steps.

[[gnu::flatten]] inline float Peak(const float* values, size_t count) {
  U32 peak = Words(0);
  const auto take = [&](const F32* x) {
    const U32 bits[] = {MagnitudeBits(x[0]), MagnitudeBits(x[1]), MagnitudeBits(x[2]),
                        MagnitudeBits(x[3])};
    peak = vec_max(peak, Fold<4>(bits, kLarger));
  };
  const size_t whole = reinterpret_cast<uintptr_t>(values) % 16 == 0 ? count / 16 * 16 : 0;
  for (size_t i = 0; i < whole; i += 16) take(Vectors(values + i));
  for (size_t i = whole; i < count; i += 16)
    take(Window<false>{i, Min(16, count - i)}.Load(values).vectors);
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
    const Window<false> window = {i, Min(16, count - i)};
    const U8 bytes = round(window.Load(values).vectors);
    __builtin_memcpy(out + i, &bytes, window.count);
  }
}

// Calls visit(first, end) for each run that holds a value of at least `floor`.
template <class Visit>
void VisitRunsThatReach(const float* values, size_t count, F32 floor, const Visit& visit) {
  const auto step = [&](auto window) {
    const F32 largest = Fold<kRunVectors>(window.Load(values, kMinusInfinity).vectors, kLarger);
    if (vec_any_ge(largest, floor)) visit(window.first, window.first + window.count);
  };
  ForEachWindow(count, step, values);
}

[[gnu::flatten]] inline size_t Argmax(const float* values, size_t count) {
  const F32 largest = Largest(values, count);
  size_t index = count;
  VisitRunsThatReach(values, count, largest, [&](size_t first, size_t end) {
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
  VisitRunsThatReach(values, count, floors, [&](size_t first, size_t end) {
    for (size_t i = first; i < end; ++i) {
      if (values[i] >= floor) indexes[found++] = static_cast<uint32_t>(i);
    }
  });
  return found;
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_ELEMENTWISE_H_
