// The scalar set: plain loops, for a G3 and for every CPU that is no PowerPC.
#ifndef ULLM_KERNELS_SCALAR_SET_H_
#define ULLM_KERNELS_SCALAR_SET_H_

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

}  // namespace
}  // namespace ullm

#include "ullm/kernels/table.h"

#endif  // ULLM_KERNELS_SCALAR_SET_H_
