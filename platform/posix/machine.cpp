// The machine and the process. POSIX covers little of this, so Linux and Darwin each have a part.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <ctime>

#include "platform/platform.h"

#if defined(__linux__)
#include <sched.h>
#include <sys/auxv.h>
#elif defined(__APPLE__)
#include <mach/mach_time.h>
#include <sys/sysctl.h>
#endif

namespace ullm::platform {
namespace {

// In bytes on Darwin, and in KiB elsewhere.
uint64_t PeakResidentSize() {
  rusage usage{};
  return getrusage(RUSAGE_SELF, &usage) == 0 ? static_cast<uint64_t>(usage.ru_maxrss) : 0;
}

#if defined(__APPLE__)

template <class T>
T Sysctl(const char* name) {
  T value{};
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : T{};
}

#else

// Empty if there is no such file.
std::string StartOf(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY);
  if (file < 0) return {};
  std::string text(4096, '\0');
  text.resize(static_cast<size_t>(std::max<ssize_t>(read(file, text.data(), text.size()), 0)));
  close(file);
  return text;
}

// The value on the first "key: value" line near the top of one of Linux's /proc files, or nothing.
std::string ProcValue(const char* path, std::string_view key) {
  constexpr std::string_view kBlanks = " \t";
  const std::string start = StartOf(path);
  std::string_view text = start;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos || !line.starts_with(key)) continue;
    if (line.find_first_not_of(kBlanks, key.size()) != colon) continue;
    return std::string(
        line.substr(std::min(line.size(), line.find_first_not_of(kBlanks, colon + 1))));
  }
  return {};
}

#endif

}  // namespace

#if defined(__APPLE__)

int CpuCount() { return std::max(1, Sysctl<int>("hw.activecpu")); }
uint64_t PhysicalMemory() { return Sysctl<uint64_t>("hw.memsize"); }
uint64_t PeakMemory() { return PeakResidentSize(); }

std::string CpuName() {
  const auto model = Sysctl<std::array<char, 128> >("hw.model");
  return model[0] == 0 ? "unknown" : model.data();
}

Hardware DescribeHardware() {
  return {CpuName(),
          Sysctl<uint64_t>("hw.cpufrequency"),
          {Sysctl<uint64_t>("hw.l1dcachesize"), Sysctl<uint64_t>("hw.l2cachesize"),
           Sysctl<uint64_t>("hw.l3cachesize")}};
}

// Old Darwin has no clock_gettime, and without it libstdc++'s steady clock is the wall clock.
double MonotonicSeconds() {
  mach_timebase_info_data_t tick{};
  mach_timebase_info(&tick);
  return static_cast<double>(mach_absolute_time()) * 1e-9 * tick.numer / tick.denom;
}

#else

int CpuCount() {
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)));
}

uint64_t PhysicalMemory() {
  const int64_t pages = sysconf(_SC_PHYS_PAGES);
  return pages > 0 ? static_cast<uint64_t>(pages * sysconf(_SC_PAGESIZE)) : 0;
}

uint64_t PeakMemory() {
  // Linux's getrusage would also count the process that started this one.
  const std::string peak = ProcValue("/proc/self/status", "VmHWM");
  return 1024 * (peak.empty() ? PeakResidentSize() : std::strtoull(peak.c_str(), nullptr, 10));
}

std::string CpuName() {
#if defined(__powerpc__)
  // Under user-mode QEMU, /proc/cpuinfo describes the host and has no such line.
  const std::string name = ProcValue("/proc/cpuinfo", "cpu");
  return name.empty() ? "PowerPC of unknown model (emulated?)" : name;
#else
  const std::string name = ProcValue("/proc/cpuinfo", "model name");
  return name.empty() ? "unknown" : name;
#endif
}

Hardware DescribeHardware() {
  const double megahertz =
      std::strtod(ProcValue("/proc/cpuinfo", kIsPowerPc ? "clock" : "cpu MHz").c_str(), nullptr);
  Hardware hardware = {kIsPowerPc ? ProcValue("/proc/cpuinfo", "model") : "",
                       static_cast<uint64_t>(megahertz * 1e6)};
  if (kIsPowerPc && megahertz == 0) return {};  // These files describe an emulator's host.
  for (size_t level = 0; level < hardware.cache_bytes.size(); ++level) {
    // index1 is the instruction cache. A size is written as "512K".
    const std::string folder =
        "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(level == 0 ? 0 : level + 1);
    hardware.cache_bytes[level] = std::strtoull(StartOf(folder + "/size").c_str(), nullptr, 10)
                                  << 10;
  }
  return hardware;
}

double MonotonicSeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

#endif

CpuFeatures Features() {
#if defined(__linux__) && defined(__powerpc__)
  constexpr uint64_t kHasAltivec = 0x10000000;
  constexpr uint64_t kHasVsx = 0x80;
  const uint64_t capabilities = getauxval(AT_HWCAP);
  return {.altivec = (capabilities & kHasAltivec) != 0,
          .vsx = (capabilities & kHasVsx) != 0,
          .cache_line = std::max<size_t>(getauxval(AT_DCACHEBSIZE), 32)};
#elif defined(__APPLE__) && defined(__POWERPC__)
  return {.altivec = Sysctl<int>("hw.vectorunit") != 0,
          .cache_line = std::max<size_t>(Sysctl<uint64_t>("hw.cachelinesize"), 32)};
#elif defined(__x86_64__)
  // Every CPU with these two has F16C as well.
  return {.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"),
          .cache_line = 64};
#else
  return {.cache_line = 64};
#endif
}

std::string SystemName() {
  utsname name{};
  if (uname(&name) != 0) return "unknown";
  return std::string(name.sysname) + " " + name.release + " " + name.machine;
}

uint64_t UnixSeconds() { return static_cast<uint64_t>(time(nullptr)); }

int ProcessId() { return getpid(); }

std::optional<std::string> Environment(const char* name) {
  const char* value = getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

}  // namespace ullm::platform
