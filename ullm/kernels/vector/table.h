// The vector set, written once for AltiVec and VSX. Whoever includes this first defines how its CPU
// loads from any address: Loader and kNeedsPrefetch.
#ifndef ULLM_KERNELS_VECTOR_TABLE_H_
#define ULLM_KERNELS_VECTOR_TABLE_H_

#include "ullm/kernels/kernels.h"
#include "ullm/kernels/vector/attend.h"
#include "ullm/kernels/vector/elementwise.h"
#include "ullm/kernels/vector/float_product.h"
#include "ullm/kernels/vector/integer_product.h"
#include "ullm/kernels/vector/k_panels.h"

namespace ullm {
namespace {

template <class Type>
constexpr ProductKernels kFloats = {nullptr, Drive<FloatProduct<Type>>};

template <class Type>
constexpr ProductKernels kIntegers = {Prepare<Type::kForm>, Drive<IntegerProduct<Type>>};

constexpr Kernels MakeTable(const char* name) {
  return {
      .name = name,
      .products = {kFloats<Float32>, kFloats<Float16>, kFloats<BrainFloat16>, kIntegers<Q8_0>,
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

#endif  // ULLM_KERNELS_VECTOR_TABLE_H_
