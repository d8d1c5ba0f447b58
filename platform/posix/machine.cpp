// POSIX does not cover most of this, so each system has its own code.
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "platform/platform.h"
#include "platform/posix/proc.h"

#if defined(__linux__)
#include <sched.h>
#include <sys/auxv.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace ullm::platform {
namespace {

#if defined(__APPLE__)

template <class T>
T Sysctl(const char* name) {
  T value{};
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : T{};
}

#endif

}  // namespace

#if defined(__linux__) && defined(__powerpc__)

CpuFeatures Features() {
  constexpr uint64_t kHasAltivec = 0x10000000;
  constexpr uint64_t kHasVsx = 0x80;
  const uint64_t capabilities = getauxval(AT_HWCAP);
  return {.altivec = (capabilities & kHasAltivec) != 0,
          .vsx = (capabilities & kHasVsx) != 0,
          .cache_line = std::max<size_t>(getauxval(AT_DCACHEBSIZE), 32)};
}

#elif defined(__APPLE__) && defined(__POWERPC__)

CpuFeatures Features() {
  return {.altivec = Sysctl<int>("hw.vectorunit") != 0,
          .cache_line = std::max<size_t>(Sysctl<uint64_t>("hw.cachelinesize"), 32)};
}

#elif defined(__x86_64__)

CpuFeatures Features() {
  // Every CPU with these two has F16C as well.
  return {.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"),
          .cache_line = 64};
}

#else

CpuFeatures Features() { return {.cache_line = 64}; }

#endif

#if defined(__linux__)

int CpuCount() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)));
}

#if defined(__powerpc__)

std::string CpuName() {
  // Under user-mode QEMU, /proc/cpuinfo describes the host and has no such line.
  const std::string name = ProcValue("/proc/cpuinfo", "cpu");
  return name.empty() ? "PowerPC of unknown model (emulated?)" : name;
}

#else

std::string CpuName() {
  const std::string name = ProcValue("/proc/cpuinfo", "model name");
  return name.empty() ? "unknown" : name;
}

#endif

#elif defined(__APPLE__)

int CpuCount() { return std::max(1, Sysctl<int>("hw.activecpu")); }

std::string CpuName() {
  const auto model = Sysctl<std::array<char, 128> >("hw.model");
  return model[0] == 0 ? "unknown" : model.data();
}

#else

int CpuCount() { return std::max(1, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN))); }

std::string CpuName() { return "unknown"; }

#endif

#if defined(__APPLE__)

uint64_t PhysicalMemory() { return Sysctl<uint64_t>("hw.memsize"); }

#else

uint64_t PhysicalMemory() {
  const int64_t pages = sysconf(_SC_PHYS_PAGES);
  return pages > 0 ? static_cast<uint64_t>(pages * sysconf(_SC_PAGESIZE)) : 0;
}

#endif

std::string SystemName() {
  utsname name{};
  if (uname(&name) != 0) return "unknown";
  return std::string(name.sysname) + " " + name.release + " " + name.machine;
}

}  // namespace ullm::platform
