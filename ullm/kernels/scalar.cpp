#include "ullm/kernels/scalar/set.h"
#include "ullm/kernels/sets.h"

namespace ullm {

constinit const Kernels kScalarKernels = MakeTable("scalar");

}  // namespace ullm
