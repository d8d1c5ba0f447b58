// Files and folders.
#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

#include "platform/common/posix.h"

namespace ullm::platform {
namespace {

// Darwin refuses to move more than INT_MAX bytes in one call.
constexpr size_t kLargestTransfer = size_t{1} << 30;

FileStatus Summarize(const struct stat& status) {
#ifdef ULLM_DARWIN
  const timespec& modified = status.st_mtimespec;
#else
  const timespec& modified = status.st_mtim;
#endif
  const unsigned type = status.st_mode & 0170000;  // These bits are the same on every Unix.
  return {.kind = type == 0100000   ? FileKind::kRegular
                  : type == 0040000 ? FileKind::kFolder
                                    : FileKind::kStream,
          .size = static_cast<uint64_t>(status.st_size),
          .device = static_cast<uint64_t>(status.st_dev),
          .inode = static_cast<uint64_t>(status.st_ino),
          .modified =
              static_cast<double>(modified.tv_sec) + 1e-9 * static_cast<double>(modified.tv_nsec),
          .mode = status.st_mode & 0777U,
          .owner = status.st_uid,
          .group = status.st_gid};
}

}  // namespace

std::optional<FileStatus> Status(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return Summarize(status);
}

FileStatus Status(Handle file) {
  struct stat status {};
  Check(fstat(file, &status));
  return Summarize(status);
}

Handle Open(const std::string& path, OpenMode mode, Permissions permissions) {
  constexpr std::array kFlags = {O_RDONLY, O_WRONLY | O_CREAT | O_APPEND,
                                 O_WRONLY | O_CREAT | O_EXCL};
  int flags = kFlags[static_cast<size_t>(mode)];
#ifdef O_CLOEXEC
  flags |= O_CLOEXEC;
#endif
  return Check(open(path.c_str(), flags, static_cast<int>(permissions)));
}

void Close(Handle file) noexcept { close(file); }

size_t Read(Handle file, std::span<std::byte> into) {
  while (true) {
    const ssize_t count = read(file, into.data(), std::min(into.size(), kLargestTransfer));
    if (count >= 0) return static_cast<size_t>(count);
    if (errno != EINTR || interrupted != 0) ThrowErrno();
  }
}

void WriteAll(Handle file, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file, bytes.data(), std::min(bytes.size(), kLargestTransfer));
    if (count < 0 && errno != EINTR) ThrowErrno();
    if (count > 0) bytes = bytes.subspan(static_cast<size_t>(count));
  }
}

void Truncate(Handle file, uint64_t size) { Check(ftruncate(file, static_cast<int64_t>(size))); }

void Sync(Handle file) {
#ifdef ULLM_DARWIN
  // fsync() leaves data in the drive's cache, but not every file system has F_FULLFSYNC.
  if (fcntl(file, F_FULLFSYNC) == 0) return;
#endif
  // Some network file systems do not support syncing.
  if (fsync(file) != 0 && errno != EINVAL && errno != ENOTSUP) ThrowErrno();
}

bool TryLock(Handle file) { return flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EAGAIN; }

void CopyPermissions(const FileStatus& original, Handle file) noexcept {
  // Only root may change the owner. If the group cannot be kept, its rights go to no other group.
  const bool keeps_group = fchown(file, original.owner, original.group) == 0 ||
                           fchown(file, static_cast<uid_t>(-1), original.group) == 0;
  fchmod(file, original.mode & (keeps_group ? 0777 : 0707));
}

void Rename(const std::string& from, const std::string& to) {
  Check(rename(from.c_str(), to.c_str()));
}

void Remove(const std::string& path) noexcept { unlink(path.c_str()); }

void CreateFolder(const std::string& path) {
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) ThrowErrno();
}

#ifndef ULLM_OWN_RUNTIME
std::vector<std::string> ListFolder(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) ThrowErrno();
  std::vector<std::string> names;
  while (const dirent* entry = readdir(folder.get())) names.emplace_back(entry->d_name);
  return names;
}
#endif

std::optional<std::string> ReadLink(const std::string& path) {
  std::array<char, 4096> target{};
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  if (size < 0) return std::nullopt;
  return std::string(target.data(), static_cast<size_t>(size));
}

}  // namespace ullm::platform
