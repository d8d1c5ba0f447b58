// Functions of four floats at a time.
#ifndef ULLM_KERNELS_VECTOR_MATH_H_
#define ULLM_KERNELS_VECTOR_MATH_H_

#include "ullm/kernels/constants.h"
#include "ullm/kernels/vector/types.h"

namespace ullm {
namespace {

// The hardware's estimate has 12 bits; a step of Newton's method doubles that.
inline F32 Reciprocal(F32 x) {
  const F32 estimate = vec_re(x);
  return vec_madd(vec_nmsub(x, estimate, Floats(1)), estimate, estimate);
}

// As unsigned integers these sort as magnitudes do, with infinity and NaN on top.
inline U32 MagnitudeBits(F32 x) { return vec_andc(As<U32>(x), Words(0x80000000)); }

// For x up to kExpLimit. A compare rather than vec_max, which under VSX would swallow a NaN.
inline F32 Exp(F32 x) {
  x = Blend(x, Floats(-kExpLimit), vec_cmplt(x, Floats(-kExpLimit)));
  const F32 rounded = vec_madd(x, Floats(kLog2E), Floats(kRounder + 127));
  const F32 n = vec_sub(rounded, Floats(kRounder + 127));
  const F32 r = vec_madd(n, Floats(-kLn2Low), vec_madd(n, Floats(-kLn2High), x));
  F32 series = Floats(kExpSeries[0]);
  for (size_t i = 1; i < sizeof kExpSeries / sizeof(float); ++i) {
    series = vec_madd(series, r, Floats(kExpSeries[i]));
  }
  return Times(series, As<F32>(vec_sl(As<U32>(rounded), Words(23))));
}

inline F32 Sigmoid(F32 x) {
  const F32 decay = Exp(vec_min(vec_xor(x, Floats(-0.0F)), Floats(kExpLimit)));
  return Reciprocal(vec_add(decay, Floats(1)));
}

// Widens the half float at the top of each word, exactly, without passing through a float
// denormal, which the CPU would flush to zero. Its exponent goes to the top of a float's range, so
// infinity and NaN carry over. A subnormal then has a leading one that the second form takes away.
inline F32 WidenHalves(U32 words) {
  const auto huge = As<F32>(Blend(Words(0x70000000), vec_sr(words, Words(3)), Words(0x0fffe000)));
  const F32 normal = Times(huge, Floats(0x1p-112F));
  const F32 subnormal = vec_madd(huge, Floats(0x1p-111F), Floats(-0x1p-14F));
  return Blend(vec_min(normal, subnormal), As<F32>(words), Words(0x80000000));
}

// Rounds 16 values, times `inverse`, to signed bytes.
inline I8 RoundToBytes(const F32* values, F32 inverse) {
  const auto rounded = [&](size_t i) {
    return As<I32>(vec_madd(values[i], inverse, Floats(kRounder)));
  };
  return vec_pack(vec_pack(rounded(0), rounded(1)), vec_pack(rounded(2), rounded(3)));
}

// 1 / step, or 0 for a step too small to have one.
inline F32 InverseStep(F32 step) {
  return vec_and(Reciprocal(step), vec_cmpgt(step, Floats(kSmallestStep)));
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_MATH_H_
