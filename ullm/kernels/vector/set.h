// The vector set, written once for AltiVec and VSX. Whoever includes this first defines how its CPU
// loads from any address: Loader and kNeedsPrefetch.
#ifndef ULLM_KERNELS_VECTOR_SET_H_
#define ULLM_KERNELS_VECTOR_SET_H_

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

}  // namespace
}  // namespace ullm

#include "ullm/kernels/table.h"

#endif  // ULLM_KERNELS_VECTOR_SET_H_
