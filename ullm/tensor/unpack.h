// Each type's definition: how a float is read, and how a quantised block unpacks into groups of 32
// small integers. The decoders and the scalar kernels share it, so all of it has internal linkage
// and uses no library: see kernels/sets.h.
#ifndef ULLM_TENSOR_UNPACK_H_
#define ULLM_TENSOR_UNPACK_H_

#include "ullm/tensor/layout.h"

namespace ullm {
namespace {  // NOLINT(google-build-namespaces): each includer needs its own copy.

constexpr uint32_t BitsOf(float value) { return __builtin_bit_cast(uint32_t, value); }
constexpr float FloatOf(uint32_t bits) { return __builtin_bit_cast(float, bits); }

inline uint16_t Load16(const std::byte* at, bool swapped) {
  uint16_t value = 0;
  __builtin_memcpy(&value, at, sizeof value);
  return swapped ? __builtin_bswap16(value) : value;
}

inline uint32_t Load32(const std::byte* at, bool swapped) {
  uint32_t value = 0;
  __builtin_memcpy(&value, at, sizeof value);
  return swapped ? __builtin_bswap32(value) : value;
}

// The half's exponent goes to the top of a float's range, so that infinity and NaN carry over.
// A subnormal then gains a leading one that it should not have, which the second form takes away.
inline float WidenHalf(uint32_t half) {
  const float normal = FloatOf(half << 13 | 0x70000000) * 0x1p-112F;
  const float subnormal = 2 * normal - 0x1p-14F;
  return FloatOf(BitsOf(subnormal < normal ? subnormal : normal) | (half & 0x8000) << 16);
}

// Where there is an instruction for one half. Compilers do not vectorise it.
#if defined(__F16C__) && defined(__FLT16_MAX__)
inline float WidenOneHalf(uint16_t half) { return __builtin_bit_cast(_Float16, half); }
#else
inline float WidenOneHalf(uint16_t half) { return WidenHalf(half); }
#endif

struct Float32 {
  static constexpr size_t kBytes = 4;
  static float Read(const std::byte* at, bool swapped) { return FloatOf(Load32(at, swapped)); }
};

struct Float16 {
  static constexpr size_t kBytes = 2;
  static float Read(const std::byte* at, bool swapped) { return WidenHalf(Load16(at, swapped)); }
};

struct BrainFloat16 {
  static constexpr size_t kBytes = 2;
  static float Read(const std::byte* at, bool swapped) {
    return FloatOf(uint32_t{Load16(at, swapped)} << 16);
  }
};

// weight = scale * level + min. Some types have a scale and a minimum for each half of a group.
struct Unpacked {
  int16_t levels[32];
  float scale[2];
  float min[2];
};

struct Block {
  const std::byte* at;
  bool swapped;

  int Byte(size_t offset) const { return static_cast<uint8_t>(at[offset]); }
  int Signed(size_t offset) const { return static_cast<int8_t>(at[offset]); }
  int Bits(size_t offset, size_t lowest, int count) const {
    return Byte(offset) >> lowest & ((1 << count) - 1);
  }
  float Half(size_t offset) const { return WidenOneHalf(Load16(at + offset, swapped)); }
};

template <class Level>
void Fill(Unpacked& group, Level level) {
  for (size_t i = 0; i < 32; ++i) group.levels[i] = static_cast<int16_t>(level(i));
}

// Low nibbles are the first half of a group, and high nibbles the second.
template <class Level>
void FillFromNibbles(Unpacked& group, Block block, size_t offset, Level level) {
  for (size_t i = 0; i < 16; ++i) {
    group.levels[i] = static_cast<int16_t>(level(block.Byte(offset + i) & 15, i));
    group.levels[i + 16] = static_cast<int16_t>(level(block.Byte(offset + i) >> 4, i + 16));
  }
}

constexpr float Times(float scale, int level) { return scale * static_cast<float>(level); }

template <class L>
constexpr bool kHasMin = requires {
  L::kMin;
};

// Each type's Unpack(block, j, group) gives the block's group j. kParts counts a group's scales.

struct Q8_0 : layout::Q8_0 {
  static constexpr size_t kParts = 1;
  static void Unpack(Block block, size_t /*j*/, Unpacked& group) {
    Fill(group, [&](size_t i) { return block.Signed(kQuants + i); });
    group.scale[0] = block.Half(kScale);
  }
};

// Q4_0, Q4_1, Q5_0 and Q5_1.
template <class L, int kMiddle>
struct Nibbles : L {
  static constexpr size_t kParts = 1;
  static void Unpack(Block block, size_t /*j*/, Unpacked& group) {
    FillFromNibbles(group, block, L::kQuants, [](int nibble, size_t) { return nibble - kMiddle; });
    if constexpr (requires { L::kHigh; }) {
      const uint32_t high = Load32(block.at + L::kHigh, block.swapped);
      Fill(group,
           [&](size_t i) { return group.levels[i] + 16 * (high >> static_cast<uint32_t>(i) & 1); });
    }
    group.scale[0] = block.Half(L::kScale);
    if constexpr (kHasMin<L>) group.min[0] = block.Half(L::kMin);
  }
};

struct Iq4Nl : layout::Iq4Nl {
  static constexpr size_t kParts = 1;
  static void Unpack(Block block, size_t /*j*/, Unpacked& group) {
    FillFromNibbles(group, block, kQuants, [](int nibble, size_t) { return +kLevels[nibble]; });
    group.scale[0] = block.Half(kScale);
  }
};

struct Iq4Xs : layout::Iq4Xs {
  static constexpr size_t kParts = 1;
  static void Unpack(Block block, size_t j, Unpacked& group) {
    FillFromNibbles(group, block, kQuants + 16 * j,
                    [](int nibble, size_t) { return +Iq4Nl::kLevels[nibble]; });
    const int high = Load16(block.at + kHighSubscales, block.swapped) >> 2 * j & 3;
    const int subscale = block.Bits(kSubscales + j / 2, j % 2 * 4, 4) + 16 * high;
    group.scale[0] = Times(block.Half(kScale), subscale - 32);
  }
};

struct Q2K : layout::Q2K {
  static constexpr size_t kParts = 2;
  static void Unpack(Block block, size_t j, Unpacked& group) {
    Fill(group, [&](size_t i) { return block.Bits(kQuants + j / 4 * 32 + i, j % 4 * 2, 2); });
    for (size_t part = 0; part < kParts; ++part) {
      group.scale[part] = Times(block.Half(kScale), block.Bits(kSubscales + 2 * j + part, 0, 4));
      group.min[part] = Times(-block.Half(kMin), block.Bits(kSubscales + 2 * j + part, 4, 4));
    }
  }
};

struct Q3K : layout::Q3K {
  static constexpr size_t kParts = 2;
  static void Unpack(Block block, size_t j, Unpacked& group) {
    Fill(group, [&](size_t i) {
      return block.Bits(kQuants + j / 4 * 32 + i, j % 4 * 2, 2) + 4 * block.Bits(kHigh + i, j, 1) -
             4;
    });
    for (size_t part = 0; part < kParts; ++part) {
      const size_t k = 2 * j + part;
      const int subscale = block.Bits(kSubscales + k % 8, k / 8 * 4, 4) +
                           16 * block.Bits(kSubscales + 8 + k % 4, k / 4 * 2, 2);
      group.scale[part] = Times(block.Half(kScale), subscale - 32);
    }
  }
};

// Q4_K and Q5_K.
template <class L>
struct NibblesK : L {
  static constexpr size_t kParts = 1;
  static void Unpack(Block block, size_t j, Unpacked& group) {
    Fill(group, [&](size_t i) {
      const int nibble = block.Bits(L::kQuants + j / 2 * 32 + i, j % 2 * 4, 4);
      if constexpr (requires { L::kHigh; }) return nibble + 16 * block.Bits(L::kHigh + i, j, 1);
      return nibble;
    });
    const auto six_bits = [&](size_t which) {
      const size_t first = L::kSubscales + 4 * which + j % 4;
      if (j < 4) return block.Bits(first, 0, 6);
      return block.Bits(L::kSubscales + 4 + j, 4 * which, 4) + 16 * block.Bits(first, 6, 2);
    };
    group.scale[0] = Times(block.Half(L::kScale), six_bits(0));
    group.min[0] = Times(-block.Half(L::kMin), six_bits(1));
  }
};

struct Q6K : layout::Q6K {
  static constexpr size_t kParts = 2;
  static void Unpack(Block block, size_t j, Unpacked& group) {
    Fill(group, [&](size_t i) {
      return block.Bits(kQuants + j / 4 * 64 + j % 2 * 32 + i, j / 2 % 2 * 4, 4) +
             16 * block.Bits(kHigh + j / 4 * 32 + i, j % 4 * 2, 2) - 32;
    });
    for (size_t part = 0; part < kParts; ++part) {
      group.scale[part] = Times(block.Half(kScale), block.Signed(kSubscales + 2 * j + part));
    }
  }
};

// Its scales lie outside the block, so the product fills them in.
struct Int8 {
  static constexpr size_t kValues = 32, kBytes = 32, kParts = 1;
  static void Unpack(Block block, size_t /*j*/, Unpacked& group) {
    Fill(group, [&](size_t i) { return block.Signed(i); });
  }
};

}  // namespace
}  // namespace ullm

#endif  // ULLM_TENSOR_UNPACK_H_
