#include "ullm/tensor/type.h"

#include <algorithm>

#include "ullm/tensor/unpack.h"

namespace ullm {
namespace {

template <class Type>
void DecodeFloats(const std::byte* numbers, ByteOrder order, std::span<float> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = Type::Read(numbers + i * Type::kBytes, order != kNativeOrder);
  }
}

void DecodeBytes(const std::byte* bytes, ByteOrder order, std::span<float> values) {
  for (size_t i = 0; i < values.size(); ++i) values[i] = Load<int8_t>(bytes + i, order);
}

template <class Type>
void DecodeBlocks(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  constexpr size_t kGroups = Type::kValues / 32;
  for (size_t j = 0; j < values.size() / 32; ++j) {
    Unpacked group;
    Type::Unpack({blocks + j / kGroups * Type::kBytes, order != kNativeOrder}, j % kGroups, group);
    for (size_t i = 0; i < 32; ++i) {
      const size_t part = i * Type::kParts / 32;
      values[32 * j + i] = Times(group.scale[part], group.levels[i]);
      if constexpr (kHasMin<Type>) values[32 * j + i] += group.min[part];
    }
  }
}

using enum TensorType;

template <class Type>
constexpr TypeInfo Blocks(TensorType type, std::string_view name, uint32_t gguf_id) {
  std::array<BlockField, 3> fields = {BlockField{Type::kScale, 2, true}};
  if constexpr (requires { Type::kMin; }) fields[1] = {Type::kMin, 2, true};
  // ggml reads the fifth bits of a 32-value block as one native word; the K types read bytes.
  if constexpr (Type::kValues == 32 && requires { Type::kHigh; }) {
    fields[2] = {Type::kHigh, 4};
  }
  if constexpr (requires { Type::kHighSubscales; }) {
    fields[2] = {Type::kHighSubscales, 2};
  }
  return {type, name, gguf_id, Type::kValues, Type::kBytes, fields, DecodeBlocks<Type>};
}

constexpr std::array<TypeInfo, kTensorTypeCount> kTypes = {{
    {kF32, "F32", 0, 1, 4, {BlockField{0, 4}}, DecodeFloats<Float32>},
    {kF16, "F16", 1, 1, 2, {BlockField{0, 2, true}}, DecodeFloats<Float16>},
    {kBf16, "BF16", 30, 1, 2, {BlockField{0, 2}}, DecodeFloats<BrainFloat16>},
    Blocks<Q8_0>(kQ8_0, "Q8_0", 8),
    Blocks<Nibbles<layout::Q4_0, 8>>(kQ4_0, "Q4_0", 2),
    Blocks<Nibbles<layout::Q4_1, 0>>(kQ4_1, "Q4_1", 3),
    Blocks<Nibbles<layout::Q5_0, 16>>(kQ5_0, "Q5_0", 6),
    Blocks<Nibbles<layout::Q5_1, 0>>(kQ5_1, "Q5_1", 7),
    Blocks<Iq4Nl>(kIq4Nl, "IQ4_NL", 20),
    Blocks<Iq4Xs>(kIq4Xs, "IQ4_XS", 23),
    Blocks<Q2K>(kQ2K, "Q2_K", 10),
    Blocks<Q3K>(kQ3K, "Q3_K", 11),
    Blocks<NibblesK<layout::Q4K>>(kQ4K, "Q4_K", 12),
    Blocks<NibblesK<layout::Q5K>>(kQ5K, "Q5_K", 13),
    Blocks<Q6K>(kQ6K, "Q6_K", 14),
    {kInt8, "INT8", std::nullopt, 1, 1, {}, DecodeBytes},
}};

static_assert(std::ranges::is_sorted(kTypes, {}, &TypeInfo::type));

template <class Predicate>
const TypeInfo* FindIf(Predicate matches) {
  const auto found = std::ranges::find_if(kTypes, matches);
  return found == kTypes.end() ? nullptr : &*found;
}

void ApplyGroupScales(const Matrix& matrix, size_t position, std::span<float> values) {
  while (!values.empty()) {
    const size_t group = position / matrix.group;
    const size_t count = std::min(values.size(), (group + 1) * matrix.group - position);
    const auto scale = Load<float>(matrix.scales + group * sizeof(float), matrix.order);
    for (float& value : values.first(count)) value *= scale;
    values = values.subspan(count);
    position += count;
  }
}

}  // namespace

std::span<const TypeInfo> AllTypes() { return kTypes; }

const TypeInfo& InfoOf(TensorType type) { return kTypes[static_cast<size_t>(type)]; }

const TypeInfo* FindType(std::string_view name) {
  const auto upper = [](char c) { return c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c; };
  return FindIf(
      [&](const TypeInfo& info) { return std::ranges::equal(name, info.name, {}, upper); });
}

const TypeInfo* FindGgufType(uint32_t id) {
  return FindIf([&](const TypeInfo& info) { return info.gguf_id == id; });
}

uint64_t StorageBytes(TensorType type, uint64_t values) {
  const TypeInfo& info = InfoOf(type);
  return CheckedMultiply(values / info.block_values, info.block_bytes);
}

void SwapBlocks(TensorType type, std::span<std::byte> blocks) {
  const TypeInfo& info = InfoOf(type);
  for (; !blocks.empty(); blocks = blocks.subspan(info.block_bytes)) {
    for (const BlockField field : info.fields) {
      std::ranges::reverse(blocks.subspan(field.offset, field.width));
    }
  }
}

size_t RowBytes(const Matrix& matrix) {
  const TypeInfo& info = InfoOf(matrix.type);
  return matrix.columns / info.block_values * info.block_bytes;
}

uint64_t StorageBytes(const Matrix& matrix) {
  const uint64_t bytes = uint64_t{matrix.rows} * RowBytes(matrix);
  return matrix.scales == nullptr ? bytes : bytes + bytes / matrix.group * sizeof(float);
}

void DecodeRow(const Matrix& matrix, size_t row, std::span<float> values, size_t first) {
  const TypeInfo& info = InfoOf(matrix.type);
  const size_t offset = row * RowBytes(matrix) + first / info.block_values * info.block_bytes;
  info.decode(matrix.data + offset, matrix.order, values);
  if (matrix.scales != nullptr) ApplyGroupScales(matrix, offset, values);
}

}  // namespace ullm
