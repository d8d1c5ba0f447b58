// The machine and the process. POSIX covers little of this, so Linux and Darwin each have a part.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <ctime>

#include "platform/common/posix.h"

#if defined(__APPLE__)
#include <mach/mach_time.h>
#include <sys/sysctl.h>
#elif defined(__linux__)
#include <sched.h>
#include <sys/auxv.h>
#endif

namespace ullm::platform {

#ifdef ULLM_DARWIN
namespace {

using SysctlName = std::array<int, 2>;

constexpr SysctlName kKernelRelease = {1, 2};
constexpr SysctlName kModel = {6, 2};
constexpr SysctlName kVectorUnit = {6, 13};
constexpr SysctlName kClockHertz = {6, 15};
constexpr SysctlName kCacheLine = {6, 16};
constexpr std::array<SysctlName, 3> kCaches = {{{6, 18}, {6, 20}, {6, 22}}};
constexpr SysctlName kMemorySize = {6, 24};
constexpr SysctlName kActiveCpus = {6, 25};

// Zero on failure.
template <class T = uint32_t>
T Sysctl(SysctlName name) {
  T value{};
  size_t size = sizeof value;
  return sysctl(name.data(), 2U, &value, &size, nullptr, size_t{0}) == 0 ? value : T{};
}

std::string SysctlText(SysctlName name) {
  const auto text = Sysctl<std::array<char, 128>>(name);
  return text[0] == 0 ? "unknown" : text.data();
}

}  // namespace

int CpuCount() { return std::max(1, Sysctl<int>(kActiveCpus)); }
uint64_t PhysicalMemory() { return Sysctl<uint64_t>(kMemorySize); }

Hardware DescribeHardware() {
  return {SysctlText(kModel),
          Sysctl(kClockHertz),
          {Sysctl(kCaches[0]), Sysctl(kCaches[1]), Sysctl(kCaches[2])}};
}

std::string CpuName() {
  if (!kIsPowerPc) return SysctlText(kModel);
  const char* generation = Features().cache_line == 128 ? "G5" : Features().altivec ? "G4" : "G3";
  const uint32_t megahertz = (Sysctl(kClockHertz) + 500'000) / 1'000'000;
  const std::string speed = megahertz == 0 ? "" : " at " + std::to_string(megahertz) + " MHz";
  return "PowerPC " + (generation + speed) + " (" + SysctlText(kModel) + ")";
}

std::string SystemName() {
  const char* cpu = !kIsPowerPc ? "" : sizeof(void*) == 8 ? " ppc64" : " ppc";
  return "Darwin " + SysctlText(kKernelRelease) + cpu;
}

#ifdef __APPLE__
uint64_t PeakMemory() {
  rusage usage{};
  return getrusage(RUSAGE_SELF, &usage) == 0 ? static_cast<uint64_t>(usage.ru_maxrss) : 0;
}

// Old Darwin has no clock_gettime, and without it libstdc++'s steady clock is the wall clock.
double MonotonicSeconds() {
  mach_timebase_info_data_t tick{};
  mach_timebase_info(&tick);
  return static_cast<double>(mach_absolute_time()) * 1e-9 * tick.numer / tick.denom;
}
#endif

#else
namespace {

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
std::string ProcValue(const char* path, const std::string& key) {
  const std::string text = '\n' + StartOf(path) + '\n';
  for (size_t at = 0; (at = text.find('\n' + key, at)) != std::string::npos; ++at) {
    const size_t colon = text.find_first_not_of(" \t", at + 1 + key.size());
    if (text[colon] != ':') continue;
    const size_t value = text.find_first_not_of(" \t", colon + 1);
    return text.substr(value, text.find('\n', value) - value);
  }
  return {};
}

}  // namespace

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
  return 1024 * std::strtoull(ProcValue("/proc/self/status", "VmHWM").c_str(), nullptr, 10);
}

std::string CpuName() {
  // Under user-mode QEMU, /proc/cpuinfo describes the host and has no such line.
  std::string name = ProcValue("/proc/cpuinfo", kIsPowerPc ? "cpu" : "model name");
  if (!name.empty()) return name;
  return kIsPowerPc ? "PowerPC of unknown model (emulated?)" : "unknown";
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

std::string SystemName() {
  utsname name{};
  if (uname(&name) != 0) return "unknown";
  return std::string(name.sysname) + " " + name.release + " " + name.machine;
}
#endif

CpuFeatures Features() {
#if defined(ULLM_DARWIN) && (defined(__powerpc__) || defined(__POWERPC__))
  return {.altivec = Sysctl(kVectorUnit) != 0,
          .cache_line = std::max<size_t>(Sysctl(kCacheLine), 32)};
#elif defined(__linux__) && defined(__powerpc__)
  constexpr uint64_t kHasAltivec = 0x10000000;
  constexpr uint64_t kHasVsx = 0x80;
  const uint64_t capabilities = getauxval(AT_HWCAP);
  return {.altivec = (capabilities & kHasAltivec) != 0,
          .vsx = (capabilities & kHasVsx) != 0,
          .cache_line = std::max<size_t>(getauxval(AT_DCACHEBSIZE), 32)};
#elif defined(__x86_64__)
  // Every CPU with these two has F16C as well.
  return {.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"),
          .cache_line = 64};
#else
  return {.cache_line = 64};
#endif
}

uint64_t UnixSeconds() { return static_cast<uint64_t>(time(nullptr)); }

int ProcessId() { return getpid(); }

std::optional<std::string> Environment(const char* name) {
  const char* value = getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

}  // namespace ullm::platform
