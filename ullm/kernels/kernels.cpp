#include "ullm/kernels/kernels.h"

#include <string>
#include <vector>

#include "platform/platform.h"
#include "ullm/base/error.h"
#include "ullm/kernels/sets.h"

namespace ullm {
namespace {

std::vector<const Kernels*> FindKernels() {
  [[maybe_unused]] const platform::CpuFeatures cpu = platform::Features();
  std::vector<const Kernels*> sets;
#ifdef ULLM_HAS_VSX
  if (cpu.vsx) sets.push_back(&kVsxKernels);
#endif
#ifdef ULLM_HAS_ALTIVEC
  if (cpu.altivec) sets.push_back(&kAltivecKernels);
#endif
#ifdef ULLM_HAS_AVX2
  if (cpu.avx2) sets.push_back(&kAvx2Kernels);
#endif
  sets.push_back(&kScalarKernels);
  return sets;
}

}  // namespace

std::span<const Kernels* const> AvailableKernels() {
  static const std::vector<const Kernels*> sets = FindKernels();
  return sets;
}

const Kernels& ChooseKernels(std::string_view name) {
  std::string names = "auto";
  for (const Kernels* kernels : AvailableKernels()) {
    if (name == "auto" || name == kernels->name) return *kernels;
    names += Format(", {}", kernels->name);
  }
  Fail(Fault::kUnsupported, "there are no {} kernels for this CPU in this build; choose from: {}",
       Quote(name), names);
}

}  // namespace ullm
