// Activations rounded to 8 bits, with all that the integer products would otherwise work out again
// for every row.
#ifndef ULLM_KERNELS_VECTOR_INPUT_H_
#define ULLM_KERNELS_VECTOR_INPUT_H_

#include "ullm/kernels/vector/blocks.h"

namespace ullm {
namespace {

// The activations that meet one panel. A dot product that starts from kRounderBits is already the
// float kRounder + dot. One multiply-add by `step` and `cancel` then yields dot * step, with no
// conversion.
template <QuantScheme kScheme>
struct InputGroup {
  I8 levels[kScheme.group / 16];
  // Lane 0: where the dot product starts, less zero_point * the sum of the levels; or if the
  // weights have a minimum, the sum of the values. Lane 2: step. Lane 3: cancel.
  U32 extras;

  I32 DotStart() const { return As<I32>(kScheme.has_min ? Words(kRounderBits) : Splat<0>(extras)); }

  F32 Scale(I32 dots) const {
    return vec_madd(As<F32>(dots), As<F32>(Splat<2>(extras)), As<F32>(Splat<3>(extras)));
  }

  // Adds a panel to four rows' sums, given dot products that began at DotStart.
  F32 Accumulate(F32 sums, I32 dots, F32 scale, F32 min) const {
    if constexpr (kScheme.has_min) {
      // Kept off the chain through `sums`, which has room for one addition a panel.
      return vec_add(sums, vec_madd(Scale(dots), scale, Times(min, As<F32>(Splat<0>(extras)))));
    }
    return vec_madd(Scale(dots), scale, sums);
  }
};

constexpr size_t kInputBlockBytes = 2 * sizeof(InputGroup<QuantScheme{.group = 16}>);

// Rounds 32 values into one group, or into two groups of 16 that lie `apart`.
template <QuantScheme kScheme>
void QuantizeBlock(const F32* values, InputGroup<kScheme>* out, size_t apart = 0) {
  U32 magnitudes[8];
  for (size_t i = 0; i < 8; ++i) magnitudes[i] = MagnitudeBits(values[i]);
  const auto peak = As<F32>(Across(Fold<8>(magnitudes, kLarger), kLarger));
  // With its last two bits clear, the step times kRounder is exact.
  const F32 step = vec_andc(Times(peak, Floats(1.0F / 127)), As<F32>(Words(3)));
  const F32 inverse = InverseStep(step);
  const auto factors = As<U32>(vec_mergeh(step, Times(step, Floats(-kRounder))));

  Unroll<kInputBlockValues / kScheme.group>([&](size_t part) {
    InputGroup<kScheme>& group = out[part * apart];
    I32 sums = {};
    Unroll<kScheme.group / 16>([&](size_t i) {
      group.levels[i] = RoundToBytes(values + 4 * (part + i), inverse);
      sums = vec_sum4s(group.levels[i], sums);
    });
    sums = Across(sums, kPlus);
    if constexpr (kScheme.has_min) {
      group.extras = Straddle(As<U32>(Times(vec_ctf(sums, 0), step)), factors);
    } else {
      const U32 offsets = vec_sl(As<U32>(sums), Words(__builtin_ctz(kScheme.zero_point)));
      group.extras = Straddle(vec_sub(Words(kRounderBits), offsets), factors);
    }
  });
}

// The groups are stored in the order in which a type's Unpack emits its panels.
template <QuantScheme kScheme>
[[gnu::flatten]] void QuantizeRow(const float* values, size_t count, std::byte* blocks) {
  auto* groups = reinterpret_cast<InputGroup<kScheme>*>(blocks);
  for (size_t i = 0; i < count / kInputBlockValues; ++i) {
    const size_t place = kScheme.group == 32 ? i : i / 4 * 8 + i % 4;
    QuantizeBlock(Vectors(values) + 8 * i, groups + place, 4);
  }
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_INPUT_H_
