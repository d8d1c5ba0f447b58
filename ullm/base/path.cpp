#include "ullm/base/path.h"

#include <algorithm>
#include <utility>

#include "ullm/base/error.h"

namespace ullm {
namespace {

std::string_view WithoutFinalSlashes(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path;
}

}  // namespace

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
  try {
    for (size_t end = 0; end != std::string::npos;) {
      end = path.find('/', end + 1);
      const std::string folder = path.substr(0, end);
      if (!Exists(folder)) platform::CreateFolder(folder);
    }
  } catch (const platform::SystemError& error) {
    Fail(Fault::kIo, "{}: cannot create the folder: {}", path, error.what());
  }
  if (!IsFolder(path)) Fail(Fault::kIo, "{}: it is not a folder", path);
}

std::vector<FolderEntry> ListFolder(const std::string& path) {
  std::vector<std::string> names;
  try {
    names = platform::ListFolder(path);
  } catch (const platform::SystemError& error) {
    Fail(Fault::kIo, "{}: cannot list the folder: {}", path, error.what());
  }
  std::ranges::sort(names);
  std::vector<FolderEntry> entries;
  for (std::string& name : names) {
    const auto status = platform::Status(JoinPath(path, name));
    if (status && name != "." && name != "..") entries.push_back({std::move(name), *status});
  }
  return entries;
}

}  // namespace ullm
