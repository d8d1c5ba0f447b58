#include "ullm/base/file.h"

#include <algorithm>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/base/pages.h"

namespace ullm {
namespace {

// Reads until `into` is full or the file ends. Returns the number of bytes read.
size_t Fill(platform::Handle file, std::span<std::byte> into) {
  size_t filled = 0;
  while (filled < into.size()) {
    const size_t count = platform::Read(file, into.subspan(filled));
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

Blob ReadStream(platform::Handle file) {
  constexpr size_t kChunk = size_t{64} << 10;
  auto bytes = std::make_shared<std::vector<std::byte>>();
  for (size_t count = kChunk; count == kChunk;) {
    bytes->resize(bytes->size() + kChunk);
    count = Fill(file, std::span(*bytes).last(kChunk));
    bytes->resize(bytes->size() - kChunk + count);
  }
  return {*bytes, bytes};
}

// A killed run may have left a temporary file with the same process id in its name.
std::string UnusedNameBeside(const std::string& path) {
  for (int number = platform::ProcessId();; ++number) {
    std::string name = Format("{}.{}.part", path, number);
    if (!Exists(name)) return name;
  }
}

std::string_view WithoutFinalSlashes(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path;
}

}  // namespace

Blob LoadFile(const std::string& path, Access access) {
  return Attempt(path, "read", [&]() -> Blob {
    const UniqueHandle file(platform::OpenForReading(path));
    const platform::FileStatus status = platform::Status(file.get());
    if (status.kind == platform::FileKind::kFolder) Fail(Fault::kIo, "it is a folder, not a file");
    if (status.kind == platform::FileKind::kStream || status.size == 0) {
      return ReadStream(file.get());
    }
    const size_t size = CheckedSize(status.size);
    if (access == Access::kMap) {
      if (const std::byte* mapped = platform::MapReadOnly(file.get(), size)) {
        return {{mapped, size}, std::shared_ptr<const std::byte>(mapped, PageReleaser{size}), true};
      }
    }
    const auto pages = std::make_shared<Buffer<std::byte>>(size);
    if (Fill(file.get(), pages->span()) < size) {
      Fail(Fault::kIo, "it shrank while it was being read");
    }
    return {pages->span(), pages};
  });
}

OutputFile::OutputFile(std::string path, platform::Permissions permissions)
    : path_(std::move(path)) {
  Attempt(path_, "create", [&] {
    const auto existing = platform::Status(path_);
    if (existing && existing->kind != platform::FileKind::kRegular) {
      Fail(Fault::kIo, "it is a folder, a pipe or a device; give the name of a file");
    }
    destination_ = ResolveLinks(path_);
    temporary_ = UnusedNameBeside(destination_);
    registration_.emplace(temporary_);
    file_.emplace(platform::Open(temporary_, platform::OpenMode::kCreateNew,
                                 existing ? platform::Permissions::kOwnerOnly : permissions));
    if (existing) platform::CopyPermissions(*existing, file_->get());
  });
}

OutputFile::~OutputFile() {
  if (registration_) platform::Remove(temporary_);
}

void OutputFile::Write(Bytes bytes) {
  Attempt(path_, "write", [&] { platform::WriteAll(file_->get(), bytes); });
}

void OutputFile::Commit() {
  Attempt(path_, "write", [&] {
    platform::Sync(file_->get());
    platform::Rename(temporary_, destination_);
  });
  registration_.reset();
  try {
    platform::Sync(UniqueHandle(platform::OpenForReading(FolderOf(destination_))).get());
  } catch (const platform::SystemError&) {
    // That makes the rename durable. The file is already in place, so a failure is no error.
  }
}

std::string JoinPath(std::string_view folder, std::string_view name) {
  std::string path(folder);
  if (!path.empty() && !path.ends_with('/')) path += '/';
  return path.append(name);
}

std::string FolderOf(std::string_view path) {
  const size_t slash = WithoutFinalSlashes(path).rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

std::string BaseName(std::string_view path) {
  path = WithoutFinalSlashes(path);
  return std::string(path.substr(path.rfind('/') + 1));
}

bool Exists(const std::string& path) { return platform::Status(path).has_value(); }

bool IsFolder(const std::string& path) {
  const auto status = platform::Status(path);
  return status && status->kind == platform::FileKind::kFolder;
}

platform::Handle OpenFile(const std::string& path) {
  return Attempt(path, "read", [&] { return platform::OpenForReading(path); });
}

bool IsUnchanged(const std::string& path, const std::optional<platform::FileStatus>& status) {
  const auto now = platform::Status(path);
  if (!now || !status) return !now && !status;
  return now->inode == status->inode && now->size == status->size &&
         now->modified == status->modified;
}

bool IsSameFile(const std::string& a, const std::string& b) {
  const auto first = platform::Status(a);
  const auto second = platform::Status(b);
  return first && second && first->device == second->device && first->inode == second->inode;
}

std::string ResolveLinks(std::string path) {
  constexpr int kMaxLinks = 40;  // As on Linux.
  for (int links = 0; links <= kMaxLinks; ++links) {
    const auto target = platform::ReadLink(path);
    if (!target) return path;
    path = target->starts_with('/') ? *target : JoinPath(FolderOf(path), *target);
  }
  Fail(Fault::kIo, "too many levels of symbolic links");
}

void CreateFolders(const std::string& path) {
  Attempt(path, "create", [&] {
    for (size_t end = 0; end != std::string::npos;) {
      end = path.find('/', end + 1);
      const std::string folder = path.substr(0, end);
      if (!Exists(folder)) platform::CreateFolder(folder);
    }
    if (!IsFolder(path)) Fail(Fault::kIo, "it is not a folder");
  });
}

std::vector<FolderEntry> ListFolder(const std::string& path) {
  auto names = Attempt(path, "list", [&] { return platform::ListFolder(path); });
  std::ranges::sort(names);
  std::vector<FolderEntry> entries;
  for (std::string& name : names) {
    const auto status = platform::Status(JoinPath(path, name));
    if (status && name != "." && name != "..") entries.push_back({std::move(name), *status});
  }
  return entries;
}

}  // namespace ullm
