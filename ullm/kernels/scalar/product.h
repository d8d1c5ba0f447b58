// The scalar set's matrix products, under the names that table.h uses.
#ifndef ULLM_KERNELS_SCALAR_PRODUCT_H_
#define ULLM_KERNELS_SCALAR_PRODUCT_H_

#include "ullm/kernels/scalar/float_product.h"
#include "ullm/kernels/scalar/integer_product.h"

namespace ullm {
namespace {

template <class Type>
constexpr ProductKernels kFloats = {nullptr, MultiplyFloats<Type>};

template <class Type>
constexpr ProductKernels kQuantized = {QuantizeRow, MultiplyQuantized<Type>};

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_SCALAR_PRODUCT_H_
