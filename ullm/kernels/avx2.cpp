// The scalar set again, as the compiler vectorises it for x86-64 CPUs that have AVX2.
#include "ullm/kernels/scalar/set.h"
#include "ullm/kernels/sets.h"

namespace ullm {

constinit const Kernels kAvx2Kernels = MakeTable("avx2");

}  // namespace ullm
