#include "ullm/base/file.h"

#include <utility>
#include <vector>

#include "ullm/base/checked.h"
#include "ullm/base/error.h"
#include "ullm/base/pages.h"
#include "ullm/base/path.h"

namespace ullm {
namespace {

template <class Work>
auto Attempt(const std::string& path, std::string_view verb, const Work& work) {
  try {
    return InFile(path, work);
  } catch (const platform::SystemError& error) {
    Fail(Fault::kIo, "{}: cannot {} it: {}", path, verb, error.what());
  }
}

class InputFile {
 public:
  explicit InputFile(const std::string& path) : handle_(platform::OpenForReading(path)) {}
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() { platform::Close(handle_); }

  platform::Handle handle() const { return handle_; }

 private:
  platform::Handle handle_;
};

// Returns less than `into` holds only at the end of the file.
size_t Fill(platform::Handle file, std::span<std::byte> into) {
  size_t filled = 0;
  while (filled < into.size()) {
    const size_t count = platform::Read(file, into.subspan(filled));
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

Blob ReadSized(platform::Handle file, size_t size) {
  Pages pages = AllocatePages(size);
  if (Fill(file, {pages.get(), size}) < size) Fail(Fault::kIo, "it shrank while it was being read");
  return {{pages.get(), size}, std::move(pages)};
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

// A killed run may have left its temporary behind, under a process id that is now ours.
std::string UnusedNameBeside(const std::string& path) {
  for (int number = platform::ProcessId();; ++number) {
    std::string name = Format("{}.{}.part", path, number);
    if (!Exists(name)) return name;
  }
}

platform::Handle CreateStandIn(const std::string& path, const std::string& temporary) {
  // Renaming over a device or a pipe would destroy it.
  const auto existing = platform::Status(path);
  if (existing && existing->kind != platform::FileKind::kRegular) {
    Fail(Fault::kIo, "it is a folder, a pipe or a device; give the name of a file");
  }
  return platform::CreateNew(temporary);
}

}  // namespace

Blob LoadFile(const std::string& path, Access access) {
  return Attempt(path, "read", [&]() -> Blob {
    const InputFile file(path);
    const platform::FileStatus status = platform::Status(file.handle());
    if (status.kind == platform::FileKind::kFolder) Fail(Fault::kIo, "it is a folder, not a file");
    if (status.kind == platform::FileKind::kStream || status.size == 0) {
      return ReadStream(file.handle());
    }
    const size_t size = CheckedSize(status.size);
    if (access == Access::kMap) {
      if (const std::byte* mapped = platform::MapReadOnly(file.handle(), size)) {
        return {{mapped, size}, std::shared_ptr<const std::byte>(mapped, PageReleaser{size}), true};
      }
    }
    return ReadSized(file.handle(), size);
  });
}

OutputFile::OutputFile(std::string path)
    : path_(std::move(path)),
      temporary_(UnusedNameBeside(path_)),
      handle_(Attempt(path_, "create", [&] { return CreateStandIn(path_, temporary_); })) {}

OutputFile::~OutputFile() {
  platform::Close(handle_);
  if (!temporary_.empty()) platform::Remove(temporary_);
}

void OutputFile::Write(Bytes bytes) {
  Attempt(path_, "write", [&] { platform::WriteAll(handle_, bytes); });
}

void OutputFile::Commit() {
  Attempt(path_, "write", [&] {
    platform::Sync(handle_);
    platform::Rename(temporary_, path_);
  });
  temporary_.clear();
}

}  // namespace ullm
