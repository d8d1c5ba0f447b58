#ifndef ULLM_BASE_FILE_H_
#define ULLM_BASE_FILE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "platform/platform.h"
#include "ullm/base/byte_order.h"

namespace ullm {

// Read-only bytes, with a share in whatever keeps them alive. Views into them outlive any move.
struct Blob {
  Bytes bytes;
  std::shared_ptr<const void> owner;
  bool is_mapping = false;
};

enum class Access : uint8_t { kMap, kRead };

// A whole file, mapped if that is asked for and can be done, and otherwise read into memory.
// Pipes work too. Errors name the file.
Blob LoadFile(const std::string& path, Access access = Access::kMap);

// A file that takes its name only when it is whole. Until Commit() it is a temporary beside its
// destination, so whatever had that name survives any failure. Errors name the file.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void Write(Bytes bytes);
  void Commit();

 private:
  std::string path_;
  std::string temporary_;  // Empty once committed.
  platform::Handle handle_;
};

}  // namespace ullm

#endif  // ULLM_BASE_FILE_H_
