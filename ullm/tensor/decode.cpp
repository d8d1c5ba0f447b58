#include "ullm/tensor/decode.h"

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

template <class BlockLayout, class Formula>
void DecodeBlocks(const std::byte* blocks, ByteOrder order, std::span<float> values,
                  Formula formula) {
  for (; !values.empty();
       values = values.subspan(BlockLayout::kValues), blocks += BlockLayout::kBytes) {
    const Block<BlockLayout> block{blocks, order};
    const float scale = block.scale();
    for (size_t i = 0; i < BlockLayout::kValues; ++i) values[i] = formula(block, scale, i);
  }
}

template <class Stored, class Widen>
void DecodeNumbers(const std::byte* numbers, ByteOrder order, std::span<float> values,
                   Widen widen) {
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = widen(Load<Stored>(numbers + i * sizeof(Stored), order));
  }
}

}  // namespace

void DecodeF32(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  DecodeNumbers<float>(blocks, order, values, [](float value) { return value; });
}

void DecodeF16(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  DecodeNumbers<uint16_t>(blocks, order, values, HalfToFloat);
}

void DecodeBf16(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  DecodeNumbers<uint16_t>(blocks, order, values, BrainToFloat);
}

void DecodeInt8(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  DecodeNumbers<int8_t>(blocks, order, values, [](int8_t q) { return static_cast<float>(q); });
}

void DecodeQ8_0(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  DecodeBlocks<layout::Q8_0>(blocks, order, values, [](auto block, float scale, size_t i) {
    return Times(scale, block.Signed(layout::Q8_0::kQuants + i));
  });
}

void DecodeQ4_0(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  DecodeBlocks<layout::Q4_0>(blocks, order, values, [](auto block, float scale, size_t i) {
    return Times(scale, block.Nibble(16, i) - 8);
  });
}

void DecodeQ4_1(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  DecodeBlocks<layout::Q4_1>(blocks, order, values, [](auto block, float scale, size_t i) {
    return Times(scale, block.Nibble(16, i)) + block.min();
  });
}

void DecodeQ5_0(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  DecodeBlocks<layout::Q5_0>(blocks, order, values, [](auto block, float scale, size_t i) {
    return Times(scale, block.FiveBits(i) - 16);
  });
}

void DecodeQ5_1(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  DecodeBlocks<layout::Q5_1>(blocks, order, values, [](auto block, float scale, size_t i) {
    return Times(scale, block.FiveBits(i)) + block.min();
  });
}

void DecodeIq4Nl(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  DecodeBlocks<layout::Iq4Nl>(blocks, order, values, [](auto block, float scale, size_t i) {
    return Times(scale, layout::Iq4Nl::kLevels[block.Nibble(16, i)]);
  });
}

void DecodeIq4Xs(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  using L = layout::Iq4Xs;
  DecodeBlocks<L>(blocks, order, values, [](auto block, float scale, size_t i) {
    const int high = Load<uint16_t>(block.at + L::kHighSubscales, block.order) >> i / 32 * 2 & 3;
    const int subscale = block.Packed(L::kSubscales, 4, 1, i / 32) + 16 * high;
    return Times(Times(scale, subscale - 32), layout::Iq4Nl::kLevels[block.Nibble(16, i)]);
  });
}

void DecodeQ2K(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  using L = layout::Q2K;
  DecodeBlocks<L>(blocks, order, values, [](auto block, float scale, size_t i) {
    const size_t both = L::kSubscales + i / 16;
    return Times(Times(scale, block.Bits(both, 0, 4)), block.Packed(L::kQuants, 2, 32, i)) -
           Times(block.min(), block.Bits(both, 4, 4));
  });
}

void DecodeQ3K(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  using L = layout::Q3K;
  DecodeBlocks<L>(blocks, order, values, [](auto block, float scale, size_t i) {
    const int subscale = block.Packed(L::kSubscales, 4, 8, i / 16) +
                         16 * block.Packed(L::kSubscales + 8, 2, 4, i / 16);
    const int level = block.Packed(L::kQuants, 2, 32, i) + 4 * block.Packed(L::kHigh, 1, 32, i);
    return Times(Times(scale, subscale - 32), level - 4);
  });
}

void DecodeQ4K(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  DecodeBlocks<layout::Q4K>(blocks, order, values, [](auto block, float scale, size_t i) {
    return Times(Times(scale, block.SixBits(0, i / 32)), block.Nibble(32, i)) -
           Times(block.min(), block.SixBits(1, i / 32));
  });
}

void DecodeQ5K(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  DecodeBlocks<layout::Q5K>(blocks, order, values, [](auto block, float scale, size_t i) {
    const int level = block.Nibble(32, i) + 16 * block.Packed(layout::Q5K::kHigh, 1, 32, i);
    return Times(Times(scale, block.SixBits(0, i / 32)), level) -
           Times(block.min(), block.SixBits(1, i / 32));
  });
}

void DecodeQ6K(const std::byte* blocks, ByteOrder order, std::span<float> values) {
  using L = layout::Q6K;
  DecodeBlocks<L>(blocks, order, values, [](auto block, float scale, size_t i) {
    const int level = block.Nibble(64, i) + 16 * block.Packed(L::kHigh, 2, 32, i);
    return Times(Times(scale, block.Signed(L::kSubscales + i / 16)), level - 32);
  });
}

}  // namespace ullm
