// The scalar set: plain loops, for a G3 and for every CPU that is no PowerPC.
#include "ullm/kernels/scalar/attend.h"
#include "ullm/kernels/table.h"

constinit const ullm::Kernels ullm::kScalarKernels = MakeTable("scalar");
