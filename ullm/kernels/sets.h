// Each set is one translation unit with its own -m flags, and exports nothing but its table. An
// inline function or a standard template emitted there could be the copy that the linker keeps,
// and would then kill an older CPU; tests/kernels checks that there is none.
#ifndef ULLM_KERNELS_SETS_H_
#define ULLM_KERNELS_SETS_H_

#include <cstdint>

#include "ullm/kernels/kernels.h"

namespace ullm {

extern const Kernels kScalarKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAltivecKernels;
extern const Kernels kVsxKernels;

[[gnu::always_inline]] constexpr size_t Min(size_t a, size_t b) { return a < b ? a : b; }

// Floats near 1.5 * 2^23 are one apart. Adding this to a small float rounds it and leaves the
// integer in the low bits; adding its bits to a small integer makes a float without a conversion.
inline constexpr float kRounder = 0x1.8p23F;
inline constexpr uint32_t kRounderBits = 0x4b400000;

// exp(x) = 2^n * exp(r), where r = x - n * ln 2 lies within ln(2) / 2 of zero. ln 2 comes in two
// parts so that n times the first is exact. At the lower limit n is -127, and the result exactly 0.
inline constexpr float kExpLimit = 88;
inline constexpr float kLog2E = 1.44269504F;
inline constexpr float kLn2High = 0x1.62e4p-1F;
inline constexpr float kLn2Low = 0x1.7f7d1cp-20F;

// Taylor's series for exp(r), highest power first. It is good to 2e-7.
inline constexpr float kExpSeries[] = {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};

// A step smaller than this has no finite inverse to speak of; its values round to zero.
inline constexpr float kSmallestStep = 0x1p-120F;

}  // namespace ullm

#endif  // ULLM_KERNELS_SETS_H_
