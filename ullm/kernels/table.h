// A set's table. scalar/ and vector/ give their functions and types the same names, and each set
// includes this after them.
#ifndef ULLM_KERNELS_TABLE_H_
#define ULLM_KERNELS_TABLE_H_

#include "ullm/kernels/kernels.h"

namespace ullm {
namespace {

constexpr ProductKernels ProductFor(TensorType type) {
  using enum TensorType;
  // clang-format off
  switch (type) {
    case kF32:   return kFloats<Float32>;
    case kF16:   return kFloats<Float16>;
    case kBf16:  return kFloats<BrainFloat16>;
    case kQ8_0:  return kQuantized<Q8_0>;
    case kQ4_0:  return kQuantized<Nibbles<layout::Q4_0, 8>>;
    case kQ4_1:  return kQuantized<Nibbles<layout::Q4_1, 0>>;
    case kQ5_0:  return kQuantized<Nibbles<layout::Q5_0, 16>>;
    case kQ5_1:  return kQuantized<Nibbles<layout::Q5_1, 0>>;
    case kIq4Nl: return kQuantized<Iq4Nl>;
    case kIq4Xs: return kQuantized<Iq4Xs>;
    case kQ2K:   return kQuantized<Q2K>;
    case kQ3K:   return kQuantized<Q3K>;
    case kQ4K:   return kQuantized<NibblesK<layout::Q4K>>;
    case kQ5K:   return kQuantized<NibblesK<layout::Q5K>>;
    case kQ6K:   return kQuantized<Q6K>;
    case kInt8:  return kQuantized<Int8>;
  }
  // clang-format on
  return {};
}

constexpr Kernels MakeTable(const char* name) {
  Kernels table = {
      .name = name,
      .products = {},
      .input_block_bytes = kInputBlockBytes,
      .attend = Attend,
      .rms_norm = RmsNorm,
      .swiglu = Swiglu,
      .geglu = Geglu,
      .add_scaled = AddScaled,
      .softmax = Softmax,
      .peak = Peak,
      .round_to_bytes = RoundToBytes,
      .argmax = Argmax,
      .select = Select,
  };
  for (size_t i = 0; i < kTensorTypeCount; ++i) {
    table.products[i] = ProductFor(static_cast<TensorType>(i));
  }
  return table;
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_TABLE_H_
