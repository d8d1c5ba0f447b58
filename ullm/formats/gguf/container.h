// Parses the keys and tensors of GGUF v2 and v3 without interpreting them. The results are views
// into the file's bytes.
#ifndef ULLM_FORMATS_GGUF_CONTAINER_H_
#define ULLM_FORMATS_GGUF_CONTAINER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ullm/base/reader.h"
#include "ullm/formats/tensors.h"

namespace ullm::gguf {

inline constexpr std::string_view kMagic = "GGUF";
inline constexpr size_t kDefaultAlignment = 32;

inline constexpr uint64_t kMaxKeys = 1 << 16;
inline constexpr uint64_t kMaxTensors = 1 << 16;
inline constexpr uint64_t kMaxArrayLength = 1 << 22;
inline constexpr uint64_t kMaxMetadataBytes = 1 << 27;
inline constexpr uint64_t kMaxNameBytes = 1 << 10;
inline constexpr uint64_t kMaxAlignment = 1 << 20;
inline constexpr uint64_t kMaxRank = 4;

// The values are those in the file.
enum class ValueType : uint8_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBool,
  kString,
  kArray,
  kU64,
  kI64,
  kF64,
};

// The bytes of one number or bool; 0 for a string or an array.
size_t WidthOf(ValueType type);

// A key, and its value as it is stored. Anything but an array has one element.
struct Entry {
  std::string_view key;
  ValueType type;  // Of an element.
  bool is_array;
  size_t count;
  Bytes elements;
};

inline std::string_view ReadString(Reader& reader) {
  return reader.TakeText(reader.Read<uint64_t>());
}

class Container {
 public:
  explicit Container(Bytes file);

  uint32_t version() const { return version_; }
  ByteOrder order() const { return after_keys_.order(); }
  size_t alignment() const;
  std::span<const Entry> entries() const { return entries_; }  // In the file's order.

  // Each is empty if the key is absent. A value of another kind is an Error. Writers differ over
  // widths, so any integer will do for an integer, and any number for a number.
  std::optional<int64_t> FindInteger(std::string_view key) const;
  std::optional<double> FindNumber(std::string_view key) const;
  std::optional<bool> FindBoolean(std::string_view key) const;
  std::optional<std::string_view> FindString(std::string_view key) const;
  const Entry* FindArray(std::string_view key, ValueType type) const;

  // For a key that has one value, or one for each layer. A bool counts as 0 or 1.
  std::vector<int64_t> FindIntegers(std::string_view key) const;

  uint64_t tensor_count() const { return tensor_count_; }

  // In the file's order. The constructor skips them, so that the vocabulary of an unsupported model
  // can be read, and its architecture is reported before its tensor types.
  std::vector<StoredTensor> ReadTensors() const;

 private:
  const Entry* Find(std::string_view key) const;

  Bytes file_;
  Reader after_keys_;
  uint32_t version_ = 0;
  uint64_t tensor_count_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace ullm::gguf

#endif  // ULLM_FORMATS_GGUF_CONTAINER_H_
