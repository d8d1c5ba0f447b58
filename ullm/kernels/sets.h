// Each set is one translation unit with its own -m flags, and exports nothing but its table. An
// inline function or a standard template emitted there could be the copy that the linker keeps,
// and would then kill an older CPU; tests/kernels checks that there is none.
#ifndef ULLM_KERNELS_SETS_H_
#define ULLM_KERNELS_SETS_H_

#include "ullm/kernels/kernels.h"

namespace ullm {

extern const Kernels kScalarKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAltivecKernels;
extern const Kernels kVsxKernels;

}  // namespace ullm

#endif  // ULLM_KERNELS_SETS_H_
