#ifndef ULLM_FORMATS_GGUF_METADATA_H_
#define ULLM_FORMATS_GGUF_METADATA_H_

#include <cstdint>
#include <string_view>

#include "ullm/base/writer.h"
#include "ullm/formats/gguf/container.h"

namespace ullm::gguf {

void WriteString(Writer& writer, std::string_view text);

// The keys of a GGUF that is being written.
class Metadata {
 public:
  explicit Metadata(ByteOrder order) : writer_(order) {}

  void AddCount(std::string_view key, size_t value);
  void AddNumber(std::string_view key, float value);
  void AddBoolean(std::string_view key, bool value);
  void AddString(std::string_view key, std::string_view value);

  // The caller writes the `count` elements to what this returns.
  Writer& AddArray(std::string_view key, ValueType type, size_t count);

  // An entry of another file, which has the byte order `from`.
  void Copy(const Entry& entry, ByteOrder from);

  uint64_t count() const { return count_; }
  Bytes bytes() const { return writer_.bytes(); }

 private:
  Writer& Add(std::string_view key, ValueType type);

  Writer writer_;
  uint64_t count_ = 0;
};

}  // namespace ullm::gguf

#endif  // ULLM_FORMATS_GGUF_METADATA_H_
