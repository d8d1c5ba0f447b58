// The scalar set: plain loops, for a G3 and for every CPU that is no PowerPC.
#ifndef ULLM_KERNELS_SCALAR_SET_H_
#define ULLM_KERNELS_SCALAR_SET_H_

#include "ullm/kernels/scalar/attend.h"
#include "ullm/kernels/scalar/elementwise.h"
#include "ullm/kernels/scalar/product.h"

// The table names what the headers above define.
#include "ullm/kernels/table.h"

#endif  // ULLM_KERNELS_SCALAR_SET_H_
