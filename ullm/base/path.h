// The little that ullm needs of std::filesystem, which the Mac OS X builds lack.
#ifndef ULLM_BASE_PATH_H_
#define ULLM_BASE_PATH_H_

#include <string>
#include <string_view>

namespace ullm {

std::string JoinPath(std::string_view folder, std::string_view name);
std::string FolderOf(std::string_view path);  // "." for a bare name.
std::string BaseName(std::string_view path);

bool Exists(const std::string& path);
bool IsFolder(const std::string& path);
bool IsSameFile(const std::string& a, const std::string& b);

}  // namespace ullm

#endif  // ULLM_BASE_PATH_H_
