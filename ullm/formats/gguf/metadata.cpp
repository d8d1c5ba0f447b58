#include "ullm/formats/gguf/metadata.h"

#include <algorithm>
#include <vector>

namespace ullm::gguf {

using enum ValueType;

void WriteString(Writer& writer, std::string_view text) {
  writer.Write<uint64_t>(text.size());
  writer.Append(AsBytes(text));
}

Writer& Metadata::Add(std::string_view key, ValueType type) {
  ++count_;
  WriteString(writer_, key);
  writer_.Write(static_cast<uint32_t>(type));
  return writer_;
}

void Metadata::AddCount(std::string_view key, size_t value) {
  Add(key, kU32).Write(static_cast<uint32_t>(value));
}

void Metadata::AddNumber(std::string_view key, float value) { Add(key, kF32).Write(value); }

void Metadata::AddBoolean(std::string_view key, bool value) {
  Add(key, kBool).Write<uint8_t>(value ? 1 : 0);
}

void Metadata::AddString(std::string_view key, std::string_view value) {
  WriteString(Add(key, kString), value);
}

Writer& Metadata::AddArray(std::string_view key, ValueType type, size_t count) {
  Add(key, kArray).Write(static_cast<uint32_t>(type));
  writer_.Write<uint64_t>(count);
  return writer_;
}

void Metadata::Copy(const Entry& entry, ByteOrder from) {
  Writer& writer =
      entry.is_array ? AddArray(entry.key, entry.type, entry.count) : Add(entry.key, entry.type);
  if (from == writer.order()) return writer.Append(entry.elements);

  Reader reader(entry.elements, from);
  std::vector<std::byte> number(WidthOf(entry.type));
  for (size_t i = 0; i < entry.count; ++i) {
    if (entry.type == kString) {
      WriteString(writer, ReadString(reader));
    } else {
      std::ranges::reverse_copy(reader.Take(number.size()), number.begin());
      writer.Append(number);
    }
  }
}

}  // namespace ullm::gguf
