// The machine and the process.
#include <algorithm>
#include <array>

#include "platform/macosx/kernel.h"
#include "platform/macosx/runtime/runtime.h"
#include "platform/platform.h"

namespace ullm::platform {
namespace {

using SysctlName = std::array<int, 2>;

constexpr SysctlName kKernelRelease = {1, 2};
constexpr SysctlName kModel = {6, 2};
constexpr SysctlName kVectorUnit = {6, 13};
constexpr SysctlName kClockHertz = {6, 15};
constexpr SysctlName kCacheLine = {6, 16};
constexpr SysctlName kL1Data = {6, 18};
constexpr SysctlName kL2 = {6, 20};
constexpr SysctlName kL3 = {6, 22};
constexpr SysctlName kMemorySize = {6, 24};
constexpr SysctlName kActiveCpus = {6, 25};

// Zero on failure.
template <class T>
T Sysctl(const SysctlName& name) {
  T value{};
  size_t size = sizeof value;
  return Call(Bsd::kSysctl, name.data(), name.size(), &value, &size).error == 0 ? value : T{};
}

std::string SysctlText(const SysctlName& name) {
  const auto text = Sysctl<std::array<char, 128>>(name);
  return text[0] == 0 ? "unknown" : text.data();
}

const char* Generation(const CpuFeatures& features) {
  constexpr size_t kLineOfG5 = 128;
  if (features.cache_line == kLineOfG5) return "G5";
  return features.altivec ? "G4" : "G3";
}

}  // namespace

CpuFeatures Features() {
  return {.altivec = Sysctl<int>(kVectorUnit) != 0,
          .cache_line = std::max<size_t>(Sysctl<uint32_t>(kCacheLine), 32)};
}

Hardware DescribeHardware() {
  return {SysctlText(kModel),
          Sysctl<uint32_t>(kClockHertz),
          {Sysctl<uint32_t>(kL1Data), Sysctl<uint32_t>(kL2), Sysctl<uint32_t>(kL3)}};
}

int CpuCount() { return std::max(1, Sysctl<int>(kActiveCpus)); }

std::string CpuName() {
  const uint32_t megahertz = (Sysctl<uint32_t>(kClockHertz) + 500'000) / 1'000'000;
  const std::string speed = megahertz == 0 ? "" : " at " + std::to_string(megahertz) + " MHz";
  return "PowerPC " + (Generation(Features()) + speed) + " (" + SysctlText(kModel) + ")";
}

std::string SystemName() {
  return "Darwin " + SysctlText(kKernelRelease) + (kIs64Bit ? " ppc64" : " ppc");
}

uint64_t PhysicalMemory() { return Sysctl<uint64_t>(kMemorySize); }

double MonotonicSeconds() {
  // The time base is what mach_absolute_time() reads.
  static const double seconds_per_tick = SecondsPerTick();
  return static_cast<double>(__builtin_ppc_get_timebase()) * seconds_per_tick;
}

uint64_t UnixSeconds() {
  // The result comes in registers. The pointer must not be null, although nothing is written to it.
  std::array<Word, 2> unused{};
  return static_cast<uint32_t>(Call(Bsd::kGetTimeOfDay, unused.data()).value);
}

int ProcessId() { return static_cast<int>(Call(Bsd::kGetPid).value); }

std::optional<std::string> Environment(const char* name) {
  const std::string start = std::string(name) + '=';
  for (char** entry = environment; *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with(start)) return *entry + start.size();
  }
  return std::nullopt;
}

}  // namespace ullm::platform
