// Files and pages.
#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

#include "platform/common/system.h"
#include "platform/macosx/kernel.h"
#include "platform/platform.h"

namespace ullm::platform {
namespace {

struct Time {
  intptr_t seconds;
  intptr_t nanoseconds;
};

// The struct stat with 32-bit inode numbers, which is the only one that 10.4 has.
struct Stat {
  uint32_t device;
  uint32_t inode;
  uint16_t mode;
  uint16_t links;
  uint32_t owner;
  uint32_t group;
  uint32_t special_device;
  Time accessed;
  Time modified;
  Time changed;
  uint64_t size;
  std::array<uint64_t, 5> blocks_and_flags;
};
static_assert(sizeof(Stat) == (kIs64Bit ? 120 : 96));

FileStatus Summarize(const Stat& stat) {
  return {.kind = KindOfMode(stat.mode),
          .size = stat.size,
          .device = stat.device,
          .inode = stat.inode,
          .modified = static_cast<double>(stat.modified.seconds) +
                      1e-9 * static_cast<double>(stat.modified.nanoseconds),
          .mode = stat.mode & 0777U,
          .owner = stat.owner,
          .group = stat.group};
}

// What getdirentries() puts before each name.
struct EntryHeader {
  uint32_t inode;  // 0 for a deleted entry.
  uint16_t size;
  uint8_t type;
  uint8_t name_size;
};

// read() and write() ignore `offset`. A call that a signal interrupts is made again.
size_t Transfer(Bsd call, Handle file, uint64_t offset, std::span<const std::byte> bytes) {
  const size_t size = std::min(bytes.size(), kLargestTransfer);
  while (true) {
    const Result result = CallWithOffset(call, offset, file, bytes.data(), size);
    const bool stops = call == Bsd::kRead && interrupted != 0;
    if (result.error != kInterrupted || stops) return Check(result);
  }
}

}  // namespace

std::optional<FileStatus> Status(const std::string& path) {
  Stat stat{};
  if (Call(Bsd::kStat, path.c_str(), &stat).error != 0) return std::nullopt;
  return Summarize(stat);
}

FileStatus Status(Handle file) {
  Stat stat{};
  Check(Call(Bsd::kFstat, file, &stat));
  return Summarize(stat);
}

Handle Open(const std::string& path, OpenMode mode, Permissions permissions) {
  // O_RDONLY; O_RDWR and O_CREAT; O_WRONLY, O_CREAT and O_EXCL.
  constexpr std::array kFlags = {0, 2 | 0x200, 1 | 0x200 | 0x800};
  const int flags = kFlags[static_cast<size_t>(mode)];
  return static_cast<Handle>(Check(Call(Bsd::kOpen, path.c_str(), flags, permissions)));
}

void Close(Handle file) noexcept { Call(Bsd::kClose, file); }

size_t Read(Handle file, std::span<std::byte> into, std::optional<uint64_t> offset) {
  return Transfer(offset ? Bsd::kPread : Bsd::kRead, file, offset.value_or(0), into);
}

void WriteAll(Handle file, std::span<const std::byte> bytes, std::optional<uint64_t> offset) {
  const Bsd call = offset ? Bsd::kPwrite : Bsd::kWrite;
  for (size_t done = 0; done < bytes.size();) {
    done += Transfer(call, file, offset.value_or(0) + done, bytes.subspan(done));
  }
}

void Truncate(Handle file, uint64_t size) { Check(CallWithOffset(Bsd::kFtruncate, size, file)); }

void Sync(Handle file) {
  // fsync() leaves data in the drive's cache, but not every file system has F_FULLFSYNC.
  constexpr int kFullSync = 51;
  if (Call(Bsd::kFcntl, file, kFullSync).error == 0) return;
  const Result result = Call(Bsd::kFsync, file);
  // Some network file systems have neither.
  if (result.error != kInvalidArgument && result.error != kNotSupported) {
    Check(result);
  }
}

bool TryLock(Handle file) {
  constexpr int kExclusiveWithoutWaiting = 2 | 4;
  return Call(Bsd::kFlock, file, kExclusiveWithoutWaiting).error != kWouldBlock;
}

void CopyPermissions(const FileStatus& original, Handle file) noexcept {
  // Only root may change the owner. If the group cannot be kept, its rights go to no other group.
  const bool keeps_group = Call(Bsd::kFchown, file, original.owner, original.group).error == 0 ||
                           Call(Bsd::kFchown, file, -1, original.group).error == 0;
  Call(Bsd::kFchmod, file, original.mode & (keeps_group ? 0777 : 0707));
}

void Rename(const std::string& from, const std::string& to) {
  Check(Call(Bsd::kRename, from.c_str(), to.c_str()));
}

void Remove(const std::string& path) noexcept { Call(Bsd::kUnlink, path.c_str()); }

void CreateFolder(const std::string& path) {
  const Result result = Call(Bsd::kMkdir, path.c_str(), 0700);
  if (result.error != kFileExists) Check(result);
}

std::vector<std::string> ListFolder(const std::string& path) {
  const Handle folder = OpenForReading(path);
  std::vector<std::string> names;
  std::array<char, 8192> entries{};
  Result result{};
  do {
    Word position = 0;
    result = Call(Bsd::kGetDirEntries, folder, entries.data(), entries.size(), &position);
    EntryHeader header{};
    for (size_t at = 0; at < result.value; at += header.size) {
      std::memcpy(&header, &entries[at], sizeof header);
      if (header.inode != 0) names.emplace_back(&entries[at + sizeof header], header.name_size);
    }
  } while (result.value > 0);
  Close(folder);
  Check(result);
  return names;
}

std::optional<std::string> ReadLink(const std::string& path) {
  std::array<char, 1024> target{};  // PATH_MAX.
  const Result result = Call(Bsd::kReadLink, path.c_str(), target.data(), target.size());
  if (result.error != 0) return std::nullopt;
  return std::string(target.data(), result.value);
}

void ReleasePages(const std::byte* pages, size_t size) noexcept {
  PeakMemory();
  Call(Bsd::kMunmap, pages, size);
}

// 10.4 ignores MADV_WILLNEED, and reads ahead only for consecutive faults. The kernels read several
// distant rows at once, which from a cold file would cost a seek for each page.
void PrefetchMapping(const std::byte* pages, size_t size) noexcept {
  if (size > PhysicalMemory()) return;  // The start would be evicted before it was used.
  for (size_t at = 0; at < size; at += kPageSize) {
    [[maybe_unused]] const std::byte touched = static_cast<const volatile std::byte*>(pages)[at];
  }
}

// Nothing to do: the pages are clean, so xnu takes them back when it needs them.
void EvictMapping(const std::byte* /*pages*/, size_t /*size*/) noexcept {}

// xnu keeps no peak for a live process, so this is also called before each unmapping.
uint64_t PeakMemory() {
  static std::mutex mutex;
  static uint64_t peak = 0;
  const std::lock_guard lock(mutex);
  peak = std::max(peak, ResidentMemory());
  return peak;
}

}  // namespace ullm::platform
