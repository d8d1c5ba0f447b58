// Vector types, and the small operations on them that are the same for AltiVec and VSX.
//
// A G5 issues one permute and one arithmetic instruction a cycle, and the kernels are bound by the
// arithmetic. So wherever a vperm can do a job, it does.
#ifndef ULLM_KERNELS_VECTOR_TYPES_H_
#define ULLM_KERNELS_VECTOR_TYPES_H_

#include <altivec.h>

#include <cstddef>
#include <cstdint>
#include <utility>

#include "ullm/kernels/sets.h"

// In ISO C++ the header makes macros of these.
#undef bool
#undef pixel
#undef vector

namespace ullm {
namespace {

using U8 = __vector unsigned char;
using I8 = __vector signed char;
using U16 = __vector unsigned short;  // NOLINT(google-runtime-int)
using I16 = __vector signed short;    // NOLINT(google-runtime-int)
using U32 = __vector unsigned int;
using I32 = __vector signed int;
using F32 = __vector float;

// Lanes are numbered in memory order on either kind of CPU.
constexpr bool kBigEndian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;

// A G4's cache line, and a G5's.
constexpr size_t kShortLine = 32;
constexpr size_t kLongLine = 128;

// Calls body(0) to body(kCount - 1), with indexes that are constant expressions.
template <size_t kCount, class Body>
void Unroll(const Body& body) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    (body(std::integral_constant<size_t, kIndex>()), ...);
  }
  (std::make_index_sequence<kCount>());
}

template <class To, class From>
To As(From vector) {
  return reinterpret_cast<To>(vector);
}

inline const unsigned char* Raw(const void* at) { return static_cast<const unsigned char*>(at); }

// Vector loads add two registers and take no constant. So that several loads share one `at` and
// differ only in `step`, this hides the address from a compiler that would keep one for each.
inline const unsigned char* Pinned(const void* at) {
  asm("" : "+r"(at));
  return Raw(at);
}

// Likewise keeps a constant step in a register, where the compiler would add it to each address.
inline size_t InRegister(size_t step) {
  if (step != 0) asm("" : "+r"(step));
  return step;
}

// By hand, because GCC 12 drops a call to a function that holds only __builtin_prefetch.
inline void PrefetchLine(const void* at, size_t step) {
  asm volatile("dcbt %0, %1" : : "b"(at), "r"(step));
}

// The vector that holds the byte at `at + step`: the address is rounded down.
template <class Vector>
Vector LoadAligned(const void* at, size_t step) {
  return As<Vector>(vec_ld(static_cast<ptrdiff_t>(step), Pinned(at)));
}

// GCC's own vec_splat goes through memory unless the CPU has VSX.
template <size_t kLane, class Vector>
Vector Splat(Vector words) {
  return __builtin_shufflevector(words, words, kLane, kLane, kLane, kLane);
}

// An array that is known to be aligned, as vectors.
inline const F32* Vectors(const float* floats) { return reinterpret_cast<const F32*>(floats); }
inline F32* Vectors(float* floats) { return reinterpret_cast<F32*>(floats); }

inline U8 Bytes16(uint8_t value) { return vec_splats(value); }
inline U16 Halfwords(uint16_t value) { return vec_splats(value); }
inline U32 Words(uint32_t value) { return vec_splats(value); }
inline F32 Floats(float value) { return vec_splats(value); }

inline F32 Times(F32 a, F32 b) { return vec_madd(a, b, Floats(-0.0F)); }

// The bits of `ones` where `mask` is set, and elsewhere those of `zeros`.
template <class Vector, class Mask>
Vector Blend(Vector zeros, Vector ones, Mask mask) {
  return As<Vector>(vec_sel(As<U32>(zeros), As<U32>(ones), As<U32>(mask)));
}

// vperm reads five bits of each index, so a table given twice looks up the low nibble.
inline U8 LookUpNibbles(U8 table, U8 bytes) { return vec_perm(table, table, bytes); }

// The constant vector whose byte i is byte_at(i).
template <class ByteAt>
U8 MakeBytes(ByteAt /*byte_at*/) {
  return []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return U8{static_cast<uint8_t>(ByteAt()(kIndex))...};
  }
  (std::make_index_sequence<16>());
}

inline U8 Identity() {
  return MakeBytes([](size_t i) { return i; });
}
inline U8 LowNibbles(U8 bytes) { return LookUpNibbles(Identity(), bytes); }
inline U8 HighNibbles(U8 bytes) { return vec_sr(bytes, Bytes16(4)); }

// Adds 128 to signed bytes.
inline U8 ToUnsigned(U8 bytes) { return vec_xor(bytes, Bytes16(0x80)); }

// The last two lanes of `a`, then the first two of `b`.
inline U32 Straddle(U32 a, U32 b) { return kBigEndian ? vec_sld(a, b, 8) : vec_sld(b, a, 8); }

// Word i of vector j changes places with word j of vector i.
template <class Vector>
void Transpose(Vector& a, Vector& b, Vector& c, Vector& d) {
  const U32 ac_front = vec_mergeh(As<U32>(a), As<U32>(c));
  const U32 ac_back = vec_mergel(As<U32>(a), As<U32>(c));
  const U32 bd_front = vec_mergeh(As<U32>(b), As<U32>(d));
  const U32 bd_back = vec_mergel(As<U32>(b), As<U32>(d));
  a = As<Vector>(vec_mergeh(ac_front, bd_front));
  b = As<Vector>(vec_mergel(ac_front, bd_front));
  c = As<Vector>(vec_mergeh(ac_back, bd_back));
  d = As<Vector>(vec_mergel(ac_back, bd_back));
}

// Combines the four lanes, leaving the result in each of them.
template <class Vector, class Combine>
Vector Across(Vector lanes, Combine combine) {
  lanes = combine(lanes, vec_sld(lanes, lanes, 8));
  return combine(lanes, vec_sld(lanes, lanes, 4));
}

// Combines an array of vectors pairwise, which keeps the chain of dependent operations short.
template <size_t kCount, class Vector, class Combine>
Vector Fold(const Vector* vectors, Combine combine) {
  if constexpr (kCount == 1) {
    return vectors[0];
  } else {
    return combine(Fold<kCount / 2>(vectors, combine),
                   Fold<kCount / 2>(vectors + kCount / 2, combine));
  }
}

constexpr auto kPlus = [](auto a, auto b) { return vec_add(a, b); };
constexpr auto kLarger = [](auto a, auto b) { return vec_max(a, b); };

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

#endif  // ULLM_KERNELS_VECTOR_TYPES_H_
