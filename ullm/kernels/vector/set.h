// The vector set, written once for AltiVec and VSX. Whoever includes this first defines how its CPU
// loads from any address: Loader and kNeedsPrefetch.
#ifndef ULLM_KERNELS_VECTOR_SET_H_
#define ULLM_KERNELS_VECTOR_SET_H_

#include "ullm/kernels/vector/attend.h"
#include "ullm/kernels/vector/elementwise.h"
#include "ullm/kernels/vector/product.h"

// The table names what the headers above define.
#include "ullm/kernels/table.h"

#endif  // ULLM_KERNELS_VECTOR_SET_H_
