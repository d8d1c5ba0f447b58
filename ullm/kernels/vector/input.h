// Activations rounded to 8 bits, with all that the integer products would otherwise work out again
// for every row.
#ifndef ULLM_KERNELS_VECTOR_INPUT_H_
#define ULLM_KERNELS_VECTOR_INPUT_H_

#include "ullm/kernels/vector/panels.h"

namespace ullm {
namespace {

// A dot product that starts from kRounderBits is already the float kRounder + dot. One multiply-add
// by `step` and `cancel` then yields dot * step, with no conversion.
struct InputBlock {
  I8 levels[2];
  // Lanes 0 and 1, for each part: where the dot product starts, less zero * the sum of the levels;
  // or if the weights have a minimum, the sum of the values. Lane 2: step. Lane 3: cancel.
  U32 extras;

  F32 Scale(I32 dots) const {
    return vec_madd(As<F32>(dots), As<F32>(Splat<2>(extras)), As<F32>(Splat<3>(extras)));
  }
  U32 term(size_t part) const { return part == 0 ? Splat<0>(extras) : Splat<1>(extras); }
};

template <Form kForm>
I32 DotStart(const InputBlock& input, size_t part) {
  return As<I32>(kForm.has_min ? Words(kRounderBits) : input.term(part));
}

// Adds one part of a panel to four rows' sums, given dot products that began at DotStart.
template <Form kForm>
F32 Accumulate(F32 sums, I32 dots, F32 scale, const F32& min, const InputBlock& input,
               size_t part) {
  const F32 product = input.Scale(dots);
  if constexpr (kForm.has_min) {
    // Kept off the chain through `sums`, which has room for one addition a panel.
    return vec_add(sums, vec_madd(product, scale, Times(min, As<F32>(input.term(part)))));
  }
  return vec_madd(product, scale, sums);
}

template <Form kForm>
InputBlock PrepareBlock(const F32* values) {
  U32 magnitudes[8];
  for (size_t i = 0; i < 8; ++i) magnitudes[i] = MagnitudeBits(values[i]);
  const auto peak = As<F32>(Across(Fold<8>(magnitudes, kLarger), kLarger));
  // With its last two bits clear, the step times kRounder is exact.
  const F32 step = vec_andc(Times(peak, Floats(1.0F / 127)), As<F32>(Words(3)));
  const F32 inverse = InverseStep(step);

  InputBlock block = {{RoundToBytes(values, inverse), RoundToBytes(values + 4, inverse)}, {}};
  const I32 low = vec_sum4s(block.levels[0], I32{});
  const I32 high = vec_sum4s(block.levels[1], I32{});
  const I32 pairs = vec_add(vec_mergeh(low, high), vec_mergel(low, high));
  I32 sums = vec_add(pairs, vec_sld(pairs, pairs, 8));  // low, high, low, high
  if constexpr (kForm.parts == 1) sums = vec_add(sums, vec_sld(sums, sums, 4));

  U32 terms;
  if constexpr (kForm.has_min) {
    terms = As<U32>(Times(vec_ctf(sums, 0), step));
  } else {
    terms = vec_sub(Words(kRounderBits), vec_sl(As<U32>(sums), Words(__builtin_ctz(kForm.zero))));
  }
  block.extras = vec_sld(terms, As<U32>(vec_mergeh(step, Times(step, Floats(-kRounder)))), 8);
  return block;
}

template <Form kForm>
[[gnu::flatten]] void Prepare(const float* values, size_t count, std::byte* blocks) {
  for (size_t i = 0; i < count / kInputBlockValues; ++i) {
    reinterpret_cast<InputBlock*>(blocks)[i] = PrepareBlock<kForm>(Vectors(values) + 8 * i);
  }
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_INPUT_H_
