#include <algorithm>
#include <array>

#include "platform/interrupt.h"
#include "platform/macosx/kernel/bsd.h"
#include "platform/macosx/kernel/errors.h"
#include "platform/platform.h"

namespace ullm::platform {
namespace {

using darwin::Bsd;
using darwin::Call;
using darwin::Result;
using darwin::Word;

// xnu refuses to move more than INT_MAX bytes in one call.
constexpr size_t kLargestTransfer = size_t{1} << 30;

// The struct stat of the days of 32-bit inode numbers, which is the only one that 10.4 has.
struct Stat {
  uint32_t device;
  uint32_t inode;
  uint16_t mode;
  uint16_t links;
  std::array<uint32_t, 3> owners_and_special_device;
  std::array<Word, 6> times;
  uint64_t size;
  std::array<uint64_t, 5> blocks_and_flags;
};
static_assert(sizeof(Stat) == (darwin::kIs64Bit ? 120 : 96));

FileStatus Summarize(const Stat& stat) {
  constexpr int kTypeBits = 0170000;
  constexpr int kRegular = 0100000;
  constexpr int kFolder = 0040000;
  FileKind kind = FileKind::kStream;
  if ((stat.mode & kTypeBits) == kRegular) kind = FileKind::kRegular;
  if ((stat.mode & kTypeBits) == kFolder) kind = FileKind::kFolder;
  return {kind, stat.size, stat.device, stat.inode};
}

Word ValueOrThrow(Result result) {
  if (result.error != 0) throw SystemError(darwin::DescribeError(result.error));
  return result.value;
}

Handle Open(const std::string& path, int flags) {
  return static_cast<Handle>(ValueOrThrow(Call(Bsd::kOpen, path.c_str(), flags, 0666)));
}

Result Transfer(Bsd call, Handle file, std::span<const std::byte> bytes) {
  return Call(call, file, bytes.data(), std::min(bytes.size(), kLargestTransfer));
}

}  // namespace

std::optional<FileStatus> Status(const std::string& path) {
  Stat stat{};
  if (Call(Bsd::kStat, path.c_str(), &stat).error != 0) return std::nullopt;
  return Summarize(stat);
}

FileStatus Status(Handle file) {
  Stat stat{};
  ValueOrThrow(Call(Bsd::kFstat, file, &stat));
  return Summarize(stat);
}

Handle OpenForReading(const std::string& path) {
  constexpr int kReadOnly = 0;
  return Open(path, kReadOnly);
}

Handle CreateNew(const std::string& path) {
  constexpr int kWriteOnly = 1;
  constexpr int kCreate = 0x200;
  constexpr int kExclusive = 0x800;
  return Open(path, kWriteOnly | kCreate | kExclusive);
}

void Close(Handle file) noexcept { Call(Bsd::kClose, file); }

size_t Read(Handle file, std::span<std::byte> into) {
  while (true) {
    const Result result = Transfer(Bsd::kRead, file, into);
    if (result.error != darwin::kInterrupted || interrupted != 0) return ValueOrThrow(result);
  }
}

void WriteAll(Handle file, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const Result result = Transfer(Bsd::kWrite, file, bytes);
    if (result.error != darwin::kInterrupted) bytes = bytes.subspan(ValueOrThrow(result));
  }
}

void Sync(Handle file) {
  const Result result = Call(Bsd::kFsync, file);
  // Some network file systems have nothing to sync with.
  if (result.error == darwin::kInvalidArgument || result.error == darwin::kNotSupported) return;
  ValueOrThrow(result);
}

void Rename(const std::string& from, const std::string& to) {
  ValueOrThrow(Call(Bsd::kRename, from.c_str(), to.c_str()));
}

void Remove(const std::string& path) noexcept { Call(Bsd::kUnlink, path.c_str()); }

}  // namespace ullm::platform
