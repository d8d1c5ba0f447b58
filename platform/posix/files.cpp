#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "platform/interrupt.h"
#include "platform/platform.h"

namespace ullm::platform {
namespace {

// Some systems refuse to move more than INT_MAX bytes in one call.
constexpr size_t kLargestTransfer = size_t{1} << 30;

[[noreturn]] void ThrowErrno() { throw SystemError(std::generic_category().message(errno)); }

FileStatus Summarize(const struct stat& status) {
  FileKind kind = FileKind::kStream;
  if (S_ISREG(status.st_mode)) kind = FileKind::kRegular;
  if (S_ISDIR(status.st_mode)) kind = FileKind::kFolder;
  return {kind, static_cast<uint64_t>(status.st_size), static_cast<uint64_t>(status.st_dev),
          static_cast<uint64_t>(status.st_ino)};
}

Handle Open(const std::string& path, int flags) {
#ifdef O_CLOEXEC
  flags |= O_CLOEXEC;
#endif
  const Handle file = open(path.c_str(), flags, 0666);
  if (file < 0) ThrowErrno();
  return file;
}

}  // namespace

std::optional<FileStatus> Status(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return Summarize(status);
}

FileStatus Status(Handle file) {
  struct stat status {};
  if (fstat(file, &status) != 0) ThrowErrno();
  return Summarize(status);
}

Handle OpenForReading(const std::string& path) { return Open(path, O_RDONLY); }

Handle CreateNew(const std::string& path) { return Open(path, O_WRONLY | O_CREAT | O_EXCL); }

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

void Sync(Handle file) {
  // Some network file systems have nothing to sync with.
  if (fsync(file) != 0 && errno != EINVAL && errno != ENOTSUP) ThrowErrno();
}

void Rename(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0) ThrowErrno();
}

void Remove(const std::string& path) noexcept { unlink(path.c_str()); }

}  // namespace ullm::platform
