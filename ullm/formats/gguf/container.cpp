#include "ullm/formats/gguf/container.h"

#include <array>
#include <bit>
#include <iterator>
#include <limits>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/formats/checks.h"
#include "ullm/tensor/type.h"

namespace ullm::gguf {
namespace {

using enum ValueType;

constexpr uint64_t kMaxKeys = 1 << 16;
constexpr uint64_t kMaxTensors = 1 << 16;
constexpr uint64_t kMaxArrayLength = 1 << 22;
constexpr uint64_t kMaxMetadataBytes = 1 << 27;
constexpr uint64_t kMaxNameBytes = 1 << 10;
constexpr uint64_t kMaxAlignment = 1 << 20;
constexpr uint64_t kMaxRank = 4;

// The bytes of one number or bool; 0 for a string or an array.
size_t WidthOf(ValueType type) {
  constexpr std::array<uint8_t, 13> kWidths = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  return kWidths[static_cast<size_t>(type)];
}

// The types that ggml has and ullm lacks, so that a refusal can name them.
constexpr std::pair<uint32_t, std::string_view> kOtherTypes[] = {
    {9, "Q8_1"},   {15, "Q8_K"},  {16, "IQ2_XXS"}, {17, "IQ2_XS"}, {18, "IQ3_XXS"}, {19, "IQ1_S"},
    {21, "IQ3_S"}, {22, "IQ2_S"}, {24, "I8"},      {25, "I16"},    {26, "I32"},     {27, "I64"},
    {28, "F64"},   {29, "IQ1_M"}, {34, "TQ1_0"},   {35, "TQ2_0"},  {39, "MXFP4"}};

// The magic is the same in both orders, but the version is a small number.
ByteOrder OrderOf(Bytes file) {
  Reader reader(file, ByteOrder::kLittle);
  if (reader.TakeText(kMagic.size()) != kMagic) Fail(Fault::kMalformed, "it is not a GGUF file");
  return (reader.Read<uint32_t>() & 0xffff) == 0 ? ByteOrder::kBig : ByteOrder::kLittle;
}

std::string_view ReadName(Reader& reader) {
  const size_t size = RequireAtMost("bytes in a name", reader.Read<uint64_t>(), kMaxNameBytes);
  if (size == 0) {
    FailCorrupt("the name before offset {} is empty", reader.offset());
  }
  return reader.TakeText(size);
}

ValueType ReadValueType(Reader& reader, std::string_view key) {
  const auto id = reader.Read<uint32_t>();
  if (id > static_cast<uint32_t>(kF64)) {
    FailCorrupt("the key {} has the unknown value type {}", Quote(key), id);
  }
  return static_cast<ValueType>(id);
}

Bytes TakeStrings(Reader& reader, size_t count) {
  Reader ahead = reader;
  for (size_t i = 0; i < count; ++i) ReadString(ahead);
  return reader.Take(ahead.offset() - reader.offset());
}

Entry ReadEntry(Reader& reader) {
  const std::string_view key = ReadName(reader);
  Entry entry = {key, ReadValueType(reader, key), false, 1, {}};
  if (entry.type == kArray) {
    entry.is_array = true;
    entry.type = ReadValueType(reader, key);
    if (entry.type == kArray) {
      Fail(Fault::kUnsupported, "the key {} holds nested arrays; remove it", Quote(key));
    }
    entry.count = RequireAtMost("elements in an array", reader.Read<uint64_t>(),
                                entry.type == kU8 ? kMaxMetadataBytes : kMaxArrayLength);
  }
  entry.elements = entry.type == kString ? TakeStrings(reader, entry.count)
                                         : reader.Take(entry.count * WidthOf(entry.type));
  return entry;
}

[[noreturn]] void RefuseKind(const Entry& entry, std::string_view kind) {
  Fail(Fault::kMalformed, "the key {} should hold {}; convert the model again", Quote(entry.key),
       kind);
}

int64_t ReadInteger(Reader& reader, const Entry& entry) {
  const size_t width = WidthOf(entry.type);
  if (width == 0 || entry.type == kF32 || entry.type == kF64) RefuseKind(entry, "a whole number");
  if (entry.type == kI8) return reader.Read<int8_t>();
  if (entry.type == kI16) return reader.Read<int16_t>();
  if (entry.type == kI32) return reader.Read<int32_t>();
  if (entry.type == kI64) return reader.Read<int64_t>();
  if (width == 1) return reader.Read<uint8_t>();
  if (width == 2) return reader.Read<uint16_t>();
  if (width == 4) return reader.Read<uint32_t>();
  return std::min<uint64_t>(reader.Read<uint64_t>(), std::numeric_limits<int64_t>::max());
}

const TypeInfo& ReadTensorType(Reader& reader, std::string_view tensor) {
  const auto id = reader.Read<uint32_t>();
  if (const TypeInfo* info = FindGgufType(id)) return *info;
  const auto* other = std::ranges::find(kOtherTypes, id, [](auto type) { return type.first; });
  Fail(Fault::kUnsupported,
       "the tensor {} has the type {}, which ullm cannot run; download a Q4_0, Q4_K_M or Q8_0 file",
       Quote(tensor),
       other == std::end(kOtherTypes) ? Format("{}", id) : std::string(other->second));
}

// A tensor without its data, and that data's offset in the file's data section.
std::pair<StoredTensor, uint64_t> ReadRecord(Reader& reader, size_t alignment) {
  StoredTensor tensor;
  tensor.name = ReadName(reader);
  tensor.extents.resize(RequireAtMost("dimensions in a tensor", reader.Read<uint32_t>(), kMaxRank));
  for (uint64_t& extent : tensor.extents) {
    extent = RequireAtMost("values along a tensor", reader.Read<uint64_t>(),
                           std::numeric_limits<int32_t>::max());
  }
  std::ranges::reverse(tensor.extents);  // The file has the fastest first.
  const TypeInfo& info = ReadTensorType(reader, tensor.name);
  tensor.type = info.type;
  const uint64_t columns = tensor.extents.empty() ? 1 : tensor.extents.back();
  if (columns % info.block_values != 0) {
    FailCorrupt("the tensor {} has rows of {} values, which are not whole {} blocks",
                Quote(tensor.name), columns, info.name);
  }
  const auto begin = reader.Read<uint64_t>();
  if (begin % alignment != 0) {
    FailCorrupt("the tensor {} has the offset {}, which is no multiple of {}", Quote(tensor.name),
                begin, alignment);
  }
  return {std::move(tensor), begin};
}

}  // namespace

Container::Container(Bytes file) : file_(file), after_keys_(file, OrderOf(file)) {
  Reader& reader = after_keys_;
  reader.Take(kMagic.size());
  version_ = reader.Read<uint32_t>();
  if (version_ != 2 && version_ != 3) {
    Fail(Fault::kUnsupported, "it is GGUF version {}; download one of version 2 or 3", version_);
  }
  tensor_count_ = RequireAtMost("tensors", reader.Read<uint64_t>(), kMaxTensors);
  const size_t key_count = RequireAtMost("keys", reader.Read<uint64_t>(), kMaxKeys);
  for (size_t i = 0; i < key_count; ++i) {
    entries_.push_back(ReadEntry(reader));
    RequireAtMost("bytes of metadata", reader.offset(), kMaxMetadataBytes);
  }
  std::vector<Entry> sorted = entries_;
  std::ranges::sort(sorted, {}, &Entry::key);
  const auto twin = std::ranges::adjacent_find(sorted, {}, &Entry::key);
  if (twin != sorted.end()) {
    FailCorrupt("the key {} is repeated", Quote(twin->key));
  }
}

size_t Container::alignment() const {
  const int64_t claimed = FindInteger(key::kAlignment).value_or(kDefaultAlignment);
  const auto alignment = static_cast<uint64_t>(claimed);
  if (!std::has_single_bit(alignment) || alignment > kMaxAlignment) {
    FailCorrupt("its alignment is {}, but must be a power of two up to {}", claimed, kMaxAlignment);
  }
  return static_cast<size_t>(alignment);
}

const Entry* Container::Find(std::string_view key) const {
  const auto found = std::ranges::find(entries_, key, &Entry::key);
  return found == entries_.end() ? nullptr : &*found;
}

std::optional<int64_t> Container::FindInteger(std::string_view key) const {
  const Entry* entry = Find(key);
  if (entry == nullptr) return std::nullopt;
  Reader reader(entry->elements, order());
  if (entry->is_array || entry->type == kBool) RefuseKind(*entry, "a whole number");
  return ReadInteger(reader, *entry);
}

std::vector<int64_t> Container::FindIntegers(std::string_view key) const {
  const Entry* entry = Find(key);
  if (entry == nullptr) return {};
  if (entry->count > kMaxLayers) RefuseKind(*entry, "a number for each layer");
  Reader reader(entry->elements, order());
  std::vector<int64_t> values(entry->count);
  for (int64_t& value : values) value = ReadInteger(reader, *entry);
  return values;
}

std::optional<double> Container::FindNumber(std::string_view key) const {
  const Entry* entry = Find(key);
  if (entry == nullptr) return std::nullopt;
  if (entry->is_array || entry->type == kString || entry->type == kBool) {
    RefuseKind(*entry, "a number");
  }
  if (entry->type == kF32) return Load<float>(entry->elements.data(), order());
  if (entry->type == kF64) return Load<double>(entry->elements.data(), order());
  return FindInteger(key);
}

std::optional<bool> Container::FindBoolean(std::string_view key) const {
  const Entry* entry = Find(key);
  if (entry == nullptr) return std::nullopt;
  if (entry->is_array || entry->type != kBool) RefuseKind(*entry, "a bool");
  return entry->elements.front() != std::byte{0};
}

std::optional<std::string_view> Container::FindString(std::string_view key) const {
  const Entry* entry = Find(key);
  if (entry == nullptr) return std::nullopt;
  if (entry->is_array || entry->type != kString) RefuseKind(*entry, "a string");
  return AsText(entry->elements.subspan(sizeof(uint64_t)));
}

const Entry* Container::FindArray(std::string_view key, ValueType type) const {
  const Entry* entry = Find(key);
  if (entry == nullptr) return nullptr;
  const bool differs_in_sign = type == kI32 && entry->type == kU32;
  if (!entry->is_array || (entry->type != type && !differs_in_sign)) {
    RefuseKind(*entry, type == kString ? "an array of strings" : "an array of 32-bit numbers");
  }
  return entry;
}

std::vector<StoredTensor> Container::ReadTensors(std::span<const Bytes> later_parts) const {
  const size_t step = alignment();
  Reader reader = after_keys_;
  std::vector<std::pair<StoredTensor, uint64_t>> records;
  uint64_t data_size = 0;
  for (uint64_t i = 0; i < tensor_count_; ++i) {
    const auto& [tensor, begin] = records.emplace_back(ReadRecord(reader, step));
    data_size = std::max(data_size, CheckedAdd(begin, tensor.bytes()));
  }
  const size_t start = RoundUp(reader.offset(), step);
  const uint64_t end = CheckedAdd(start, data_size);
  // A file that lacks only the last tensor's padding is accepted.
  if (end > file_.size()) RefuseSize(CheckedAdd(end, step - 1) / step * step, file_.size());

  std::vector<StoredTensor> tensors;
  for (auto& [tensor, begin] : records) {
    tensor.data = file_.subspan(CheckedSize(start + begin), CheckedSize(tensor.bytes()));
    tensors.push_back(std::move(tensor));
  }
  for (const Bytes part : later_parts) {
    std::ranges::move(Container(part).ReadTensors(), std::back_inserter(tensors));
  }
  return tensors;
}

Writer& Metadata::Add(std::string_view key, ValueType type) {
  ++count_;
  WriteString(writer_, key);
  writer_.Write(static_cast<uint32_t>(type));
  return writer_;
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
