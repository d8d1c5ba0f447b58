#ifndef TESTS_SUPPORT_FILES_H_
#define TESTS_SUPPORT_FILES_H_

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <string>

#include "platform/platform.h"
#include "ullm/base/bytes.h"
#include "ullm/base/file.h"

namespace ullm {

inline std::string SourcePath(std::string_view name) { return JoinPath(ULLM_SOURCE_DIR, name); }

// A public test file from the folder that ULLM_TEST_DATA names. Skip the test if there is none.
inline std::optional<std::string> TestData(std::string_view name) {
  const auto folder = platform::Environment("ULLM_TEST_DATA");
  if (!folder || !Exists(JoinPath(*folder, name))) return std::nullopt;
  return JoinPath(*folder, name);
}

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "ullm-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::string Path(std::string_view name) const { return JoinPath(path_, name); }

  std::string Write(std::string_view name, Bytes bytes) const {
    std::ofstream(Path(name), std::ios::binary) << AsText(bytes);
    return Path(name);
  }

 private:
  std::string path_;
};

}  // namespace ullm

#endif  // TESTS_SUPPORT_FILES_H_
