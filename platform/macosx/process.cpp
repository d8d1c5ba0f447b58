#include <array>

#include "platform/macosx/kernel/bsd.h"
#include "platform/macosx/kernel/mach.h"
#include "platform/macosx/runtime/start.h"
#include "platform/platform.h"

namespace ullm::platform {

double MonotonicSeconds() {
  // The time base is what mach_absolute_time() reads.
  static const double seconds_per_tick = darwin::SecondsPerTick();
  return static_cast<double>(__builtin_ppc_get_timebase()) * seconds_per_tick;
}

uint64_t UnixSeconds() {
  // The result comes in registers. The pointer must not be null, although nothing is written to it.
  std::array<darwin::Word, 2> unused{};
  return static_cast<uint32_t>(Call(darwin::Bsd::kGetTimeOfDay, unused.data()).value);
}

int ProcessId() { return static_cast<int>(Call(darwin::Bsd::kGetPid).value); }

std::optional<std::string> Environment(const char* name) {
  const std::string start = std::string(name) + '=';
  for (char** entry = darwin::environment; *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with(start)) return *entry + start.size();
  }
  return std::nullopt;
}

}  // namespace ullm::platform
