// The scalar set: plain loops, for a G3 and for every CPU that is no PowerPC.
#ifndef ULLM_KERNELS_SCALAR_TABLE_H_
#define ULLM_KERNELS_SCALAR_TABLE_H_

#include "ullm/kernels/kernels.h"
#include "ullm/kernels/scalar/attend.h"
#include "ullm/kernels/scalar/elementwise.h"
#include "ullm/kernels/scalar/float_product.h"
#include "ullm/kernels/scalar/integer_product.h"

namespace ullm {
namespace {

template <class Type>
constexpr ProductKernels kFloats = {nullptr, MultiplyFloats<Type>};

template <class Type>
constexpr ProductKernels kIntegers = {Prepare, MultiplyIntegers<Type>};

constexpr Kernels MakeTable(const char* name) {
  return {
      .name = name,
      .products = {kFloats<F32>, kFloats<F16>, kFloats<Bf16>, kIntegers<Q8_0>,
                   kIntegers<Nibbles<layout::Q4_0, 8>>, kIntegers<Nibbles<layout::Q4_1, 0>>,
                   kIntegers<Nibbles<layout::Q5_0, 16>>, kIntegers<Nibbles<layout::Q5_1, 0>>,
                   kIntegers<Iq4Nl>, kIntegers<Q2K>, kIntegers<Q3K>,
                   kIntegers<NibblesK<layout::Q4K>>, kIntegers<NibblesK<layout::Q5K>>,
                   kIntegers<Q6K>, kIntegers<Int8>},
      .input_block_bytes = sizeof(InputBlock),
      .attend = Attend,
      .rms_norm = RmsNorm,
      .swiglu = Swiglu,
      .add = Add,
      .softmax = Softmax,
      .peak = Peak,
      .round_to_bytes = RoundToBytes,
      .argmax = Argmax,
      .select = Select,
  };
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_SCALAR_TABLE_H_
