#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <ctime>

#include "platform/platform.h"
#include "platform/posix/proc.h"

#if defined(__APPLE__)
#include <mach/mach_time.h>
#endif

namespace ullm::platform {
namespace {

#if defined(__APPLE__)
constexpr uint64_t kResidentUnit = 1;
#else
constexpr uint64_t kResidentUnit = 1024;
#endif

}  // namespace

#if defined(__APPLE__)

// Old Darwin has no clock_gettime, and without it libstdc++'s steady clock is the wall clock.
double MonotonicSeconds() {
  mach_timebase_info_data_t tick{};
  mach_timebase_info(&tick);
  return static_cast<double>(mach_absolute_time()) * 1e-9 * tick.numer / tick.denom;
}

#else

double MonotonicSeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

#endif

uint64_t UnixSeconds() { return static_cast<uint64_t>(time(nullptr)); }

int ProcessId() { return getpid(); }

uint64_t PeakMemory() {
  // Linux's getrusage would also count the process that started this one.
  const std::string peak = ProcValue("/proc/self/status", "VmHWM");
  if (!peak.empty()) return std::strtoull(peak.c_str(), nullptr, 10) * kResidentUnit;
  rusage usage{};
  if (getrusage(RUSAGE_SELF, &usage) != 0) return 0;
  return static_cast<uint64_t>(usage.ru_maxrss) * kResidentUnit;
}

std::optional<std::string> Environment(const char* name) {
  const char* value = getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

}  // namespace ullm::platform
