#include "ullm/tensor/type.h"

#include <algorithm>

#include "ullm/base/error.h"
#include "ullm/tensor/decode.h"
#include "ullm/tensor/layout.h"

namespace ullm {
namespace {

using enum TensorType;

template <class BlockLayout>
constexpr TypeInfo Blocks(TensorType type, std::string_view name, uint32_t gguf_id,
                          DecodeFunction decode) {
  std::array<Field, 3> fields = {Field{BlockLayout::kScale, 2, true}};
  if constexpr (requires { BlockLayout::kMin; }) fields[1] = {BlockLayout::kMin, 2, true};
  // ggml reads the fifth bits of a 32-value block as one native word; the K types read bytes.
  if constexpr (BlockLayout::kValues == 32 && requires { BlockLayout::kHigh; }) {
    fields[2] = {BlockLayout::kHigh, 4};
  }
  if constexpr (requires { BlockLayout::kHighSubscales; }) {
    fields[2] = {BlockLayout::kHighSubscales, 2};
  }
  return {type, name, gguf_id, BlockLayout::kValues, BlockLayout::kBytes, fields, decode};
}

constexpr std::array<TypeInfo, kTensorTypeCount> kTypes = {{
    {kF32, "F32", 0, 1, 4, {Field{0, 4}}, DecodeF32},
    {kF16, "F16", 1, 1, 2, {Field{0, 2, true}}, DecodeF16},
    {kBf16, "BF16", 30, 1, 2, {Field{0, 2}}, DecodeBf16},
    Blocks<layout::Q8_0>(kQ8_0, "Q8_0", 8, DecodeQ8_0),
    Blocks<layout::Q4_0>(kQ4_0, "Q4_0", 2, DecodeQ4_0),
    Blocks<layout::Q4_1>(kQ4_1, "Q4_1", 3, DecodeQ4_1),
    Blocks<layout::Q5_0>(kQ5_0, "Q5_0", 6, DecodeQ5_0),
    Blocks<layout::Q5_1>(kQ5_1, "Q5_1", 7, DecodeQ5_1),
    Blocks<layout::Iq4Nl>(kIq4Nl, "IQ4_NL", 20, DecodeIq4Nl),
    Blocks<layout::Iq4Xs>(kIq4Xs, "IQ4_XS", 23, DecodeIq4Xs),
    Blocks<layout::Q2K>(kQ2K, "Q2_K", 10, DecodeQ2K),
    Blocks<layout::Q3K>(kQ3K, "Q3_K", 11, DecodeQ3K),
    Blocks<layout::Q4K>(kQ4K, "Q4_K", 12, DecodeQ4K),
    Blocks<layout::Q5K>(kQ5K, "Q5_K", 13, DecodeQ5K),
    Blocks<layout::Q6K>(kQ6K, "Q6_K", 14, DecodeQ6K),
    {kInt8, "INT8", std::nullopt, 1, 1, {}, DecodeInt8},
}};

static_assert(std::ranges::is_sorted(kTypes, {}, &TypeInfo::type));

template <class Predicate>
const TypeInfo* FindIf(Predicate matches) {
  const auto found = std::ranges::find_if(kTypes, matches);
  return found == kTypes.end() ? nullptr : &*found;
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
    for (const Field field : info.fields) {
      std::ranges::reverse(blocks.subspan(field.offset, field.width));
    }
  }
}

}  // namespace ullm
