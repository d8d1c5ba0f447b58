// The vector set's matrix products, under the names that table.h uses.
#ifndef ULLM_KERNELS_VECTOR_PRODUCT_H_
#define ULLM_KERNELS_VECTOR_PRODUCT_H_

#include "ullm/kernels/vector/float_product.h"
#include "ullm/kernels/vector/integer_product.h"
#include "ullm/kernels/vector/super_blocks.h"

namespace ullm {
namespace {

template <class Type>
constexpr ProductKernels kFloats = {nullptr, FloatProduct<Type>::Multiply};

template <class Type>
constexpr ProductKernels kQuantized = {QuantizeRow<Type::kScheme>, MultiplyQuantized<Type>};

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_PRODUCT_H_
