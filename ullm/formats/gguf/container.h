// Parses and writes the keys and tensor records of GGUF v2 and v3, without interpreting them.
// What is parsed is a view into the file's bytes.
#ifndef ULLM_FORMATS_GGUF_CONTAINER_H_
#define ULLM_FORMATS_GGUF_CONTAINER_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ullm/base/bytes.h"
#include "ullm/formats/checkpoint.h"

namespace ullm::gguf {

// The names that the reader and the writer share. Those of a model's settings are in model.cpp.
inline constexpr std::string_view kRopeDivisorsTensor = "rope_freqs.weight";

namespace key {

inline constexpr std::string_view kArchitecture = "general.architecture";
inline constexpr std::string_view kName = "general.name";
inline constexpr std::string_view kLicense = "general.license";
inline constexpr std::string_view kAlignment = "general.alignment";
inline constexpr std::string_view kFileType = "general.file_type";
inline constexpr std::string_view kQuantizationVersion = "general.quantization_version";
inline constexpr std::string_view kSplitCount = "split.count";
inline constexpr std::string_view kSplitIndex = "split.no";
inline constexpr std::string_view kSplitTensors = "split.tensors.count";

// As the first key, a name of even length puts its bytes at an even address.
inline constexpr std::string_view kAcceleration = "ullm.learnt_tables";

inline constexpr std::string_view kTokenizer = "tokenizer.ggml.model";
inline constexpr std::string_view kSplitter = "tokenizer.ggml.pre";
inline constexpr std::string_view kPieces = "tokenizer.ggml.tokens";
inline constexpr std::string_view kScores = "tokenizer.ggml.scores";
inline constexpr std::string_view kKinds = "tokenizer.ggml.token_type";
inline constexpr std::string_view kMerges = "tokenizer.ggml.merges";
inline constexpr std::string_view kBos = "tokenizer.ggml.bos_token_id";
inline constexpr std::string_view kEos = "tokenizer.ggml.eos_token_id";
inline constexpr std::string_view kEot = "tokenizer.ggml.eot_token_id";
inline constexpr std::string_view kEom = "tokenizer.ggml.eom_token_id";
inline constexpr std::string_view kEnds = "tokenizer.ggml.eos_token_ids";
inline constexpr std::string_view kUnknown = "tokenizer.ggml.unknown_token_id";
inline constexpr std::string_view kAddBos = "tokenizer.ggml.add_bos_token";
inline constexpr std::string_view kAddSpace = "tokenizer.ggml.add_space_prefix";
inline constexpr std::string_view kCollapseSpaces = "tokenizer.ggml.remove_extra_whitespaces";
inline constexpr std::string_view kChatTemplate = "tokenizer.chat_template";
inline constexpr std::string_view kToolTemplate = "tokenizer.chat_template.tool_use";

}  // namespace key

inline constexpr std::string_view kMagic = "GGUF";
inline constexpr size_t kDefaultAlignment = 32;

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

// A key, and its value as it is stored. Anything but an array has one element.
struct Entry {
  std::string_view key;
  ValueType type;  // Of an element.
  bool is_array;
  size_t count;
  Bytes elements;
};

inline bool HasMagic(Bytes file) { return AsText(file).starts_with(kMagic); }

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

  // 1 unless it is a part of a split GGUF. A file that llama-gguf-split has merged says 0.
  int64_t part_count() const {
    return std::max<int64_t>(FindInteger(key::kSplitCount).value_or(1), 1);
  }

  // In the file's order. The constructor skips them, so that the vocabulary of an unsupported model
  // can be read, and its architecture is reported before its tensor types.
  std::vector<StoredTensor> ReadTensors(std::span<const Bytes> later_parts = {}) const;

 private:
  const Entry* Find(std::string_view key) const;

  Bytes file_;
  Reader after_keys_;
  uint32_t version_ = 0;
  uint64_t tensor_count_ = 0;
  std::vector<Entry> entries_;
};

inline void WriteString(Writer& writer, std::string_view text) {
  writer.Write<uint64_t>(text.size());
  writer.Append(AsBytes(text));
}

// The keys of a GGUF that is being written.
class Metadata {
 public:
  explicit Metadata(ByteOrder order) : writer_(order) {}

  void AddCount(std::string_view key, size_t n) {
    Add(key, ValueType::kU32).Write(static_cast<uint32_t>(n));
  }
  void AddNumber(std::string_view key, float value) { Add(key, ValueType::kF32).Write(value); }
  void AddBoolean(std::string_view key, bool is) { Add(key, ValueType::kBool).Write<uint8_t>(is); }
  void AddString(std::string_view key, std::string_view text) {
    WriteString(Add(key, ValueType::kString), text);
  }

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

#endif  // ULLM_FORMATS_GGUF_CONTAINER_H_
