// The scalar set again, as the compiler vectorises it for x86-64 CPUs that have AVX2.
#include "ullm/kernels/scalar/attend.h"
#include "ullm/kernels/table.h"

constinit const ullm::Kernels ullm::kAvx2Kernels = MakeTable("avx2");
