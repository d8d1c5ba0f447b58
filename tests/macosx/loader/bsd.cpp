// The BSD calls, as bsd/dev/ppc/systemcalls.c makes them. Only those that both 10.4 and 10.5 have
// are served; any other ends the run.
#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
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
      {EAGAIN, 35},       {ENOTSUP, 45},   {ECONNRESET, 54}, {ELOOP, 62},
      {ENAMETOOLONG, 63}, {ENOTEMPTY, 66}, {EDQUOT, 69},     {ESTALE, 70},
      {EOVERFLOW, 84},    {EILSEQ, 92},    {EADDRINUSE, 48}, {EADDRNOTAVAIL, 49},
      {ECONNABORTED, 53}, {ENOBUFS, 55},   {ENOTCONN, 57},   {ETIMEDOUT, 60}};
  for (const auto& [ours, darwin] : kRenumbered) {
    if (ours == error) return darwin;
  }
  if (error > ERANGE) Refuse("Linux's error %d has no translation", error);
  return error;
}

// In 32 bits an offset takes two registers, with no padding.
off_t Offset(Registers r, int first) {
  return static_cast<off_t>(kIs64Bit ? r[first] : uint64_t{r[first]} << 32 | r[first + 1]);
}

template <class Function>
Outcome Transfer(Function function, Registers r) {
  if (r[5] > INT_MAX) return {EINVAL};
  const Interruptible wait(r);
  return From(function(Int(r[3]), Pointer(r[4]), r[5]));
}

Outcome Read(Registers r) {
  pollfd wanted = {Int(r[3]), POLLIN, 0};
  const bool blocks = (fcntl(wanted.fd, F_GETFL) & O_NONBLOCK) == 0;
  if (blocks && Wait(&wanted, 1, nullptr, r) < 0) return {EINTR};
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
  Poke<uint32_t>(into + 12, status.st_uid);
  Poke<uint32_t>(into + 16, status.st_gid);
  Poke<Word>(into + 24 + 2 * sizeof(Word), status.st_mtim.tv_sec);
  Poke<Word>(into + 24 + 3 * sizeof(Word), status.st_mtim.tv_nsec);
  Poke<uint64_t>(into + (kIs64Bit ? 72 : 48), status.st_size);
  return {};
}

Outcome Map(Registers r) {
  constexpr Word kShared = 1;
  constexpr Word kPrivate = 2;
  constexpr Word kFixed = 0x10;
  constexpr Word kAnonymous = 0x1000;
  int flags = (r[6] & kFixed) != 0 ? MAP_FIXED : 0;
  switch (r[6] & ~kFixed) {
    case kShared:
      flags |= MAP_SHARED;
      break;
    case kPrivate | kAnonymous:
      if (Int(r[7]) != -1) return {EINVAL};
      if (uint64_t{r[4]} >> 32 != 0 && r[5] != 0) Refuse("xnu cannot page out a mapping of 4 GiB");
      flags |= MAP_PRIVATE | MAP_ANON;
      break;
    case kPrivate:
      Refuse("a private mapping raises no SIGBUS when its file shrinks");
    default:
      Refuse("mmap's flags %#zx are not served", r[6]);
  }
  if (r[4] == 0) return {};
  return From(reinterpret_cast<intptr_t>(
      mmap(Pointer(r[3]), r[4], Int(r[5]), flags, Int(r[7]), Offset(r, 8))));
}

thread_local bool full_sync_failed = false;

Outcome FileControl(Registers r) {
  constexpr Word kSetFlags = 4;
  constexpr Word kNonBlocking = 4;
  constexpr Word kFullSync = 51;
  if (r[4] == kSetFlags && r[5] == kNonBlocking) return From(fcntl(Int(r[3]), F_SETFL, O_NONBLOCK));
  if (r[4] != kFullSync) Refuse("fcntl %zu is not served", r[4]);
  const Outcome outcome = From(fsync(Int(r[3])));
  full_sync_failed = outcome.error != 0;
  return outcome;
}

Outcome Sync(Registers r) {
  if (!full_sync_failed) Refuse("fsync leaves data in the drive's cache; try F_FULLFSYNC first");
  return From(fsync(Int(r[3])));
}

Outcome OpenPipe() {
  int ends[2];
  if (pipe(ends) != 0) return {errno};
  return {0, static_cast<Word>(ends[0]), static_cast<Word>(ends[1])};
}

// Darwin's entries are shorter than Linux's, so whatever Linux returns fits.
Outcome ListEntries(Registers r) {
  alignas(dirent64) char entries[4096];
  if (r[5] < sizeof entries) return {EINVAL};
  const ssize_t size = getdents64(Int(r[3]), entries, sizeof entries);
  if (size < 0) return {errno == ENOTDIR ? EINVAL : errno};
  Word end = r[4];
  for (ssize_t at = 0; at < size;) {
    const auto& entry = *reinterpret_cast<const dirent64*>(entries + at);
    const size_t name_size = strlen(entry.d_name);
    const size_t record_size = 8 + (name_size + 4) / 4 * 4;
    Poke<uint32_t>(end, entry.d_ino | 1);
    Poke<uint16_t>(end + 4, record_size);
    Poke<uint8_t>(end + 6, entry.d_type);
    Poke<uint8_t>(end + 7, name_size);
    memcpy(Pointer(end + 8), entry.d_name, name_size + 1);
    end += record_size;
    at += entry.d_reclen;
  }
  Poke(r[6], kPoison);
  return {0, end - r[4]};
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
    case 4: return Transfer(Write, r);
    case 5: return Open(r);
    case 6: return Close(Int(r[3]));
    case 10: return From(unlink(Pointer(r[3])));
    case 20: return From(getpid());
    case 30: return Accept(r);
    case 32: return SocketName(r);
    case 37: return From(kill(Int(r[3]), LinuxSignal(r[4])));
    case 42: return OpenPipe();
    case 46: return SetAction(r);
    case 54: return Control(r);
    case 58: return From(readlink(Pointer(r[3]), Pointer(r[4]), r[5]));
    case 73: return From(munmap(Pointer(r[3]), r[4]));
    case 74: return From(mprotect(Pointer(r[3]), r[4], Int(r[5])));
    case 81: return From(getpgrp());
    case 92: return FileControl(r);
    case 93: return Select(r);
    case 95: return Sync(r);
    case 97: return Socket(r);
    case 104: return Bind(r);
    case 105: return SetSocketOption(r);
    case 106: return From(listen(Int(r[3]), Int(r[4])));
    case 116: return TimeOfDay(r);
    case 123: return From(fchown(Int(r[3]), r[4], r[5]));
    case 124: return From(fchmod(Int(r[3]), r[4]));
    case 128: return From(rename(Pointer(r[3]), Pointer(r[4])));
    case 131: return From(flock(Int(r[3]), Int(r[4])));
    case 134: return From(shutdown(Int(r[3]), Int(r[4])));
    case 136: return From(mkdir(Pointer(r[3]), r[4]));
    case 188: return Stat(stat, Pointer(r[3]), r[4]);
    case 189: return Stat(fstat, Int(r[3]), r[4]);
    case 196: return ListEntries(r);
    case 197: return Map(r);
    case 201: return From(ftruncate(Int(r[3]), Offset(r, 4)));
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
