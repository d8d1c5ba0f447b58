#include "ullm/base/path.h"

#include "platform/platform.h"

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

}  // namespace ullm
