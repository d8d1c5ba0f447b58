#include "ullm/kernels/scalar/table.h"
#include "ullm/kernels/sets.h"

namespace ullm {

constinit const Kernels kScalarKernels = MakeTable("scalar");

}  // namespace ullm
