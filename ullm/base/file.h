// Files, and the parts that ullm needs of std::filesystem, which the Mac OS X builds lack.
#ifndef ULLM_BASE_FILE_H_
#define ULLM_BASE_FILE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "platform/platform.h"
#include "ullm/base/bytes.h"

namespace ullm {

// Read-only bytes, with shared ownership of their storage. Views into them survive a move.
struct Blob {
  Bytes bytes;
  std::shared_ptr<const void> owner;
  bool is_mapping = false;
};

enum class Access : uint8_t { kMap, kRead };

// A whole file, mapped if that is asked for and can be done, and otherwise read into memory.
// Pipes work too. Errors name the file.
Blob LoadFile(const std::string& path, Access access = Access::kMap);

// Owns an open file or socket, and closes it.
class UniqueHandle {
 public:
  explicit UniqueHandle(platform::Handle handle) : handle_(handle) {}
  UniqueHandle(const UniqueHandle&) = delete;
  UniqueHandle& operator=(const UniqueHandle&) = delete;
  ~UniqueHandle() { platform::Close(handle_); }

  platform::Handle get() const { return handle_; }

 private:
  platform::Handle handle_;
};

// Runs `work`, whose errors then name the file. A SystemError says that we cannot `verb` it.
template <class Work>
auto Attempt(const std::string& path, std::string_view verb, const Work& work) {
  try {
    return InFile(path, work);
  } catch (const platform::SystemError& error) {
    Fail(Fault::kIo, "{}: cannot {} it: {}", path, verb, error.what());
  }
}

// Opens a file or a folder for reading. Errors name it.
platform::Handle OpenFile(const std::string& path);

// Writes to a temporary file beside the destination, which Commit() renames, so an existing file
// survives any failure. That file's mode is kept, and a symbolic link is followed. `permissions`
// applies to a new file. Errors name the file.
class OutputFile {
 public:
  explicit OutputFile(std::string path,
                      platform::Permissions permissions = platform::Permissions::kDefault);
  ~OutputFile();

  void Write(Bytes bytes);
  void Commit();

 private:
  std::string path_;
  std::string destination_;
  std::string temporary_;
  std::optional<platform::RemoveOnSignal> registration_;  // Until the file is renamed.
  std::optional<UniqueHandle> file_;
};

std::string JoinPath(std::string_view folder, std::string_view name);
std::string FolderOf(std::string_view path);  // "." for a bare name.
std::string BaseName(std::string_view path);

bool Exists(const std::string& path);
bool IsFolder(const std::string& path);
bool IsSameFile(const std::string& a, const std::string& b);

// Whether the file is as it was when `status` was taken, or is still missing.
bool IsUnchanged(const std::string& path, const std::optional<platform::FileStatus>& status);

// Follows symbolic links until the last component of the path is not one. The result need not
// exist.
std::string ResolveLinks(std::string path);

// Creates the folder and its missing parents, each owner-only. Errors name the folder.
void CreateFolders(const std::string& path);

struct FolderEntry {
  std::string name;
  platform::FileStatus status;  // For a link, that of its target.
};

// Sorted by name, without ".", ".." and dangling links. Errors name the folder.
std::vector<FolderEntry> ListFolder(const std::string& path);

}  // namespace ullm

#endif  // ULLM_BASE_FILE_H_
