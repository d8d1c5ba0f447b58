// What bsd/kern/kern_mib.c says of the machine.
#include <sched.h>

#include <cerrno>
#include <cstdio>

#include "tests/macosx/loader/loader.h"

namespace loader {
namespace {

template <class T>
Outcome Answer(Registers r, const T& value) {
  if (Peek<Word>(r[6]) < sizeof value) return {ENOMEM};
  memcpy(reinterpret_cast<void*>(r[5]), &value, sizeof value);
  Poke<Word>(r[6], sizeof value);
  return {};
}

int32_t CpuCount() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace

uint64_t ReadNumber(const char* path, const char* format) {
  FILE* file = fopen(path, "r");
  size_t number = 0;
  if (file == nullptr || fscanf(file, format, &number) != 1) Refuse("cannot read %s", path);
  fclose(file);
  return number;
}

Outcome Sysctl(Registers r) {
  constexpr int kKernel = 100;
  constexpr int kHardware = 600;
  if (r[4] != 2 || r[7] != 0 || r[8] != 0) Refuse("sysctl is served only to read a two-part name");
  const int name = Peek<int32_t>(r[3]) * 100 + Peek<int32_t>(r[3] + 4);
  // clang-format off
  switch (name) {
    case kKernel + 2: return Answer(r, "8.11.0");
    case kHardware + 2: return Answer(r, "emulated");
    case kHardware + 13: return Answer(r, int32_t{machine.has_altivec});
    case kHardware + 15: return Answer(r, int32_t{0});  // An emulated CPU has no clock rate.
    case kHardware + 16: return Answer(r, int32_t{machine.is_g5 ? 128 : 32});
    case kHardware + 18: return Answer(r, int32_t{32 << 10});
    case kHardware + 20: return Answer(r, int32_t{512 << 10});
    case kHardware + 22: return {EINVAL};  // As on a Mac with no L3.
    case kHardware + 24: return Answer(r, ReadNumber("/proc/meminfo", "MemTotal: %zu") * 1024);
    case kHardware + 25: return Answer(r, CpuCount());
    default: Refuse("sysctl %d.%d is not served", name / 100, name % 100);
  }
  // clang-format on
}

}  // namespace loader
