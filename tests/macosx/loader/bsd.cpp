// The BSD calls, as bsd/dev/ppc/systemcalls.c makes them. Only those that both 10.4 and 10.5 have
// are served; any other ends the run.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <ctime>
#include <utility>

#include "tests/macosx/loader/loader.h"

namespace loader {
namespace {

Word DarwinError(int error) {
  constexpr std::pair<int, Word> kRenumbered[] = {
      {EAGAIN, 35},    {ENOTSUP, 45}, {ECONNRESET, 54}, {ELOOP, 62},     {ENAMETOOLONG, 63},
      {ENOTEMPTY, 66}, {EDQUOT, 69},  {ESTALE, 70},     {EOVERFLOW, 84}, {EILSEQ, 92}};
  for (const auto& [ours, darwin] : kRenumbered) {
    if (ours == error) return darwin;
  }
  if (error > ERANGE) Refuse("Linux's error %d has no translation", error);
  return error;
}

Outcome From(intptr_t result) {
  return result == -1 ? Outcome{errno} : Outcome{0, static_cast<Word>(result)};
}

int Int(Word word) { return static_cast<int>(word); }
char* Pointer(Word word) { return reinterpret_cast<char*>(word); }

template <class Function>
Outcome Transfer(Function function, Registers r) {
  if (r[5] > INT_MAX) return {EINVAL};
  const Interruptible wait(r);
  return From(function(Int(r[3]), Pointer(r[4]), r[5]));
}

Outcome Read(Registers r) {
  if (!WaitForInput(Int(r[3]), r)) return {EINTR};
  return Transfer(read, r);
}

Outcome Open(Registers r) {
  constexpr std::pair<Word, int> kFlags[] = {{1, O_WRONLY},    {2, O_RDWR},      {8, O_APPEND},
                                             {0x200, O_CREAT}, {0x400, O_TRUNC}, {0x800, O_EXCL}};
  Word unknown = r[4];
  int flags = 0;
  for (const auto& [darwin, ours] : kFlags) {
    if ((unknown & darwin) != 0) flags |= ours;
    unknown &= ~darwin;
  }
  if (unknown != 0) Refuse("open's flags %#zx are not served", unknown);
  const Interruptible wait(r);
  return From(open(Pointer(r[3]), flags, Int(r[5])));
}

template <class Function, class File>
Outcome Stat(Function function, File file, Word into) {
  struct stat status {};
  if (function(file, &status) != 0) return {errno};
  memset(Pointer(into), static_cast<uint8_t>(kPoison), kIs64Bit ? 120 : 96);
  Poke<uint32_t>(into, status.st_dev);
  Poke<uint32_t>(into + 4, status.st_ino);
  Poke<uint16_t>(into + 8, status.st_mode);
  Poke<uint64_t>(into + (kIs64Bit ? 72 : 48), status.st_size);
  return {};
}

Outcome Map(Registers r) {
  constexpr Word kPrivate = 2;
  constexpr Word kAnonymous = 0x1000;
  const bool is_anonymous = (r[6] & kAnonymous) != 0;
  if ((r[6] & ~kAnonymous) != kPrivate) Refuse("mmap's flags %#zx are not served", r[6]);
  if (is_anonymous && Int(r[7]) != -1) return {EINVAL};
  if (r[4] == 0) return {};
  // In 32 bits the offset takes the next two registers, with no padding.
  const uint64_t offset = kIs64Bit ? r[8] : uint64_t{r[8]} << 32 | r[9];
  return From(reinterpret_cast<intptr_t>(mmap(Pointer(r[3]), r[4], Int(r[5]),
                                              MAP_PRIVATE | (is_anonymous ? MAP_ANON : 0),
                                              Int(r[7]), static_cast<off_t>(offset))));
}

Outcome Control(Registers r) {
  constexpr Word kGetWindowSize = 0x40087468;
  if (r[4] != kGetWindowSize) Refuse("ioctl %#zx is not served", r[4]);
  return From(ioctl(Int(r[3]), TIOCGWINSZ, Pointer(r[5])));
}

// The time comes back in registers. The pointer says that it is wanted, and is never written.
Outcome TimeOfDay(Registers r) {
  timespec now{};
  if (r[3] != 0) clock_gettime(CLOCK_REALTIME, &now);
  return {0, static_cast<Word>(now.tv_sec), static_cast<Word>(now.tv_nsec / 1000)};
}

Outcome Perform(Registers r) {
  // clang-format off
  switch (r[0]) {
    case 1: _exit(Int(r[3]));
    case 3: return Read(r);
    case 4: return Transfer(write, r);
    case 5: return Open(r);
    case 6: return From(close(Int(r[3])));
    case 10: return From(unlink(Pointer(r[3])));
    case 20: return From(getpid());
    case 37: return From(kill(Int(r[3]), LinuxSignal(r[4])));
    case 46: return SetAction(r);
    case 54: return Control(r);
    case 73: return From(munmap(Pointer(r[3]), r[4]));
    case 74: return From(mprotect(Pointer(r[3]), r[4], Int(r[5])));
    case 95: return From(fsync(Int(r[3])));
    case 116: return TimeOfDay(r);
    case 128: return From(rename(Pointer(r[3]), Pointer(r[4])));
    case 188: return Stat(stat, Pointer(r[3]), r[4]);
    case 189: return Stat(fstat, Int(r[3]), r[4]);
    case 197: return Map(r);
    case 202: return Sysctl(r);
    case 329: return SetThreadMask(r);
    default: Refuse("system call %zu is not one that both 10.4 and 10.5 are known to have", r[0]);
  }
  // clang-format on
}

}  // namespace

void ServeBsdCall(Registers r) {
  const Outcome outcome = Perform(r);
  if (outcome.error != 0) {
    r[3] = DarwinError(outcome.error);
    r[4] = kPoison;
  } else {
    r[3] = outcome.r3;
    r[4] = outcome.r4;
    r.pc() += 4;
  }
}

}  // namespace loader
