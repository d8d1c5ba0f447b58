// The parts that ullm needs of std::filesystem, which the Mac OS X builds lack.
#ifndef ULLM_BASE_PATH_H_
#define ULLM_BASE_PATH_H_

#include <string>
#include <string_view>
#include <vector>

#include "platform/platform.h"

namespace ullm {

std::string JoinPath(std::string_view folder, std::string_view name);
std::string FolderOf(std::string_view path);  // "." for a bare name.
std::string BaseName(std::string_view path);

bool Exists(const std::string& path);
bool IsFolder(const std::string& path);
bool IsSameFile(const std::string& a, const std::string& b);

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

#endif  // ULLM_BASE_PATH_H_
