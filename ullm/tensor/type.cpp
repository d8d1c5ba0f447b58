#include "ullm/tensor/type.h"

#include <algorithm>

#include "ullm/base/error.h"
#include "ullm/tensor/half.h"
#include "ullm/tensor/layout.h"

namespace ullm {
namespace {

// One block, with the ways of packing small integers that the types have in common.
template <class BlockLayout>
struct Block {
  const std::byte* at;
  ByteOrder order;

  float Half(size_t offset) const { return HalfToFloat(Load<uint16_t>(at + offset, order)); }
  float scale() const { return Half(BlockLayout::kScale); }
  float min() const { return Half(BlockLayout::kMin); }

  int Signed(size_t offset) const { return Load<int8_t>(at + offset, order); }
  int Bits(size_t offset, size_t lowest, size_t count) const {
    return std::to_integer<int>(at[offset]) >> lowest & ((1 << count) - 1);
  }

  // Runs of `stride` values share `stride` bytes, the first run taking the lowest bits.
  int Packed(size_t offset, size_t width, size_t stride, size_t i) const {
    const size_t runs = 8 / width;
    return Bits(offset + i / (stride * runs) * stride + i % stride, i / stride % runs * width,
                width);
  }

  int Nibble(size_t stride, size_t i) const { return Packed(BlockLayout::kQuants, 4, stride, i); }

  int FiveBits(size_t i) const {
    const auto high = Load<uint32_t>(at + BlockLayout::kHigh, order);
    return Nibble(16, i) + 16 * static_cast<int>(high >> i & 1);
  }

  // Q4_K and Q5_K pack eight 6-bit scales (part 0) and eight minimums (part 1) into 12 bytes.
  int SixBits(size_t part, size_t j) const {
    const size_t first = BlockLayout::kSubscales + 4 * part + j % 4;
    if (j < 4) return Bits(first, 0, 6);
    return Bits(BlockLayout::kSubscales + 4 + j, 4 * part, 4) + 16 * Bits(first, 6, 2);
  }
};

float Times(float scale, int level) { return scale * static_cast<float>(level); }

// The reference decoders, which the kernels are tested against. Each gives value i of a block.

float Q8_0(Block<layout::Q8_0> block, float scale, size_t i) {
  return Times(scale, block.Signed(layout::Q8_0::kQuants + i));
}

float Q4_0(Block<layout::Q4_0> block, float scale, size_t i) {
  return Times(scale, block.Nibble(16, i) - 8);
}

float Q4_1(Block<layout::Q4_1> block, float scale, size_t i) {
  return Times(scale, block.Nibble(16, i)) + block.min();
}

float Q5_0(Block<layout::Q5_0> block, float scale, size_t i) {
  return Times(scale, block.FiveBits(i) - 16);
}

float Q5_1(Block<layout::Q5_1> block, float scale, size_t i) {
  return Times(scale, block.FiveBits(i)) + block.min();
}

float Iq4Nl(Block<layout::Iq4Nl> block, float scale, size_t i) {
  return Times(scale, layout::Iq4Nl::kLevels[block.Nibble(16, i)]);
}

float Iq4Xs(Block<layout::Iq4Xs> block, float scale, size_t i) {
  using L = layout::Iq4Xs;
  const int high = Load<uint16_t>(block.at + L::kHighSubscales, block.order) >> i / 32 * 2 & 3;
  const int subscale = block.Packed(L::kSubscales, 4, 1, i / 32) + 16 * high;
  return Times(Times(scale, subscale - 32), layout::Iq4Nl::kLevels[block.Nibble(16, i)]);
}

float Q2K(Block<layout::Q2K> block, float scale, size_t i) {
  using L = layout::Q2K;
  const size_t both = L::kSubscales + i / 16;
  return Times(Times(scale, block.Bits(both, 0, 4)), block.Packed(L::kQuants, 2, 32, i)) -
         Times(block.min(), block.Bits(both, 4, 4));
}

float Q3K(Block<layout::Q3K> block, float scale, size_t i) {
  using L = layout::Q3K;
  const int subscale = block.Packed(L::kSubscales, 4, 8, i / 16) +
                       16 * block.Packed(L::kSubscales + 8, 2, 4, i / 16);
  const int level = block.Packed(L::kQuants, 2, 32, i) + 4 * block.Packed(L::kHigh, 1, 32, i);
  return Times(Times(scale, subscale - 32), level - 4);
}

float Q4K(Block<layout::Q4K> block, float scale, size_t i) {
  return Times(Times(scale, block.SixBits(0, i / 32)), block.Nibble(32, i)) -
         Times(block.min(), block.SixBits(1, i / 32));
}

float Q5K(Block<layout::Q5K> block, float scale, size_t i) {
  const int level = block.Nibble(32, i) + 16 * block.Packed(layout::Q5K::kHigh, 1, 32, i);
  return Times(Times(scale, block.SixBits(0, i / 32)), level) -
         Times(block.min(), block.SixBits(1, i / 32));
}

float Q6K(Block<layout::Q6K> block, float scale, size_t i) {
  using L = layout::Q6K;
  const int level = block.Nibble(64, i) + 16 * block.Packed(L::kHigh, 2, 32, i);
  return Times(Times(scale, block.Signed(L::kSubscales + i / 16)), level - 32);
}

template <class BlockLayout, auto kFormula>
void DecodeBlocks(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  for (; !values.empty();
       values = values.subspan(BlockLayout::kValues), blocks += BlockLayout::kBytes) {
    const Block<BlockLayout> block{blocks, order};
    const float scale = block.scale();
    for (size_t i = 0; i < BlockLayout::kValues; ++i) values[i] = kFormula(block, scale, i);
  }
}

constexpr float Same(float value) { return value; }

template <class Stored, auto kWiden = Same>
void DecodeNumbers(const std::byte* numbers, ByteOrder order, std::span<float> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = kWiden(Load<Stored>(numbers + i * sizeof(Stored), order));
  }
}

using enum TensorType;

template <class BlockLayout, auto kFormula>
constexpr TypeInfo Blocks(TensorType type, std::string_view name, uint32_t gguf_id) {
  std::array<BlockField, 3> fields = {BlockField{BlockLayout::kScale, 2, true}};
  if constexpr (requires { BlockLayout::kMin; }) fields[1] = {BlockLayout::kMin, 2, true};
  // ggml reads the fifth bits of a 32-value block as one native word; the K types read bytes.
  if constexpr (BlockLayout::kValues == 32 && requires { BlockLayout::kHigh; }) {
    fields[2] = {BlockLayout::kHigh, 4};
  }
  if constexpr (requires { BlockLayout::kHighSubscales; }) {
    fields[2] = {BlockLayout::kHighSubscales, 2};
  }
  const DecodeFunction decode = DecodeBlocks<BlockLayout, kFormula>;
  return {type, name, gguf_id, BlockLayout::kValues, BlockLayout::kBytes, fields, decode};
}

constexpr std::array<TypeInfo, kTensorTypeCount> kTypes = {{
    {kF32, "F32", 0, 1, 4, {BlockField{0, 4}}, DecodeNumbers<float>},
    {kF16, "F16", 1, 1, 2, {BlockField{0, 2, true}}, DecodeNumbers<uint16_t, HalfToFloat>},
    {kBf16, "BF16", 30, 1, 2, {BlockField{0, 2}}, DecodeNumbers<uint16_t, BrainToFloat>},
    Blocks<layout::Q8_0, Q8_0>(kQ8_0, "Q8_0", 8),
    Blocks<layout::Q4_0, Q4_0>(kQ4_0, "Q4_0", 2),
    Blocks<layout::Q4_1, Q4_1>(kQ4_1, "Q4_1", 3),
    Blocks<layout::Q5_0, Q5_0>(kQ5_0, "Q5_0", 6),
    Blocks<layout::Q5_1, Q5_1>(kQ5_1, "Q5_1", 7),
    Blocks<layout::Iq4Nl, Iq4Nl>(kIq4Nl, "IQ4_NL", 20),
    Blocks<layout::Iq4Xs, Iq4Xs>(kIq4Xs, "IQ4_XS", 23),
    Blocks<layout::Q2K, Q2K>(kQ2K, "Q2_K", 10),
    Blocks<layout::Q3K, Q3K>(kQ3K, "Q3_K", 11),
    Blocks<layout::Q4K, Q4K>(kQ4K, "Q4_K", 12),
    Blocks<layout::Q5K, Q5K>(kQ5K, "Q5_K", 13),
    Blocks<layout::Q6K, Q6K>(kQ6K, "Q6_K", 14),
    {kInt8, "INT8", std::nullopt, 1, 1, {}, DecodeNumbers<int8_t>},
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
