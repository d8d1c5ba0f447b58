#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <memory>

#include "platform/common/system.h"
#include "platform/platform.h"
#include "platform/posix/errors.h"

namespace ullm::platform {
namespace {

FileStatus Summarize(const struct stat& status) {
#ifdef __APPLE__
  const timespec& modified = status.st_mtimespec;
#else
  const timespec& modified = status.st_mtim;
#endif
  return {.kind = KindOfMode(status.st_mode),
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
  constexpr std::array kFlags = {O_RDONLY, O_RDWR | O_CREAT, O_WRONLY | O_CREAT | O_EXCL};
  int flags = kFlags[static_cast<size_t>(mode)];
#ifdef O_CLOEXEC
  flags |= O_CLOEXEC;
#endif
  return Check(open(path.c_str(), flags, static_cast<int>(permissions)));
}

void Close(Handle file) noexcept { close(file); }

size_t Read(Handle file, std::span<std::byte> into, std::optional<uint64_t> offset) {
  const size_t size = std::min(into.size(), kLargestTransfer);
  while (true) {
    const ssize_t count = offset ? pread(file, into.data(), size, static_cast<off_t>(*offset))
                                 : read(file, into.data(), size);
    if (count >= 0) return static_cast<size_t>(count);
    if (errno != EINTR || interrupted != 0) ThrowErrno();
  }
}

void WriteAll(Handle file, std::span<const std::byte> bytes, std::optional<uint64_t> offset) {
  for (size_t done = 0; done < bytes.size();) {
    const size_t size = std::min(bytes.size() - done, kLargestTransfer);
    const ssize_t count = offset
                              ? pwrite(file, &bytes[done], size, static_cast<off_t>(*offset + done))
                              : write(file, &bytes[done], size);
    if (count < 0 && errno != EINTR) ThrowErrno();
    if (count > 0) done += static_cast<size_t>(count);
  }
}

void Truncate(Handle file, uint64_t size) { Check(ftruncate(file, static_cast<off_t>(size))); }

void Sync(Handle file) {
#ifdef F_FULLFSYNC
  if (fcntl(file, F_FULLFSYNC) == 0) return;
#endif
  // Some network file systems do not support syncing.
  if (fsync(file) != 0 && errno != EINVAL && errno != ENOTSUP) ThrowErrno();
}

bool TryLock(Handle file) { return flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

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

std::vector<std::string> ListFolder(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) ThrowErrno();
  std::vector<std::string> names;
  while (const dirent* entry = readdir(folder.get())) names.emplace_back(entry->d_name);
  return names;
}

std::optional<std::string> ReadLink(const std::string& path) {
  std::array<char, PATH_MAX> target{};
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  if (size < 0) return std::nullopt;
  return std::string(target.data(), static_cast<size_t>(size));
}

}  // namespace ullm::platform
