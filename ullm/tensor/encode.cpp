#include "ullm/tensor/encode.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ullm/tensor/layout.h"

namespace ullm {
namespace {

// Writes one block: the inverse of unpack.h.
template <class Layout>
class Packer {
 public:
  // `min` is stored only by the types that have one.
  Packer(std::byte* block, ByteOrder order, float scale, float min = 0) : block_(block) {
    std::fill_n(block, Layout::kBytes, std::byte{0});
    Store(block + Layout::kScale, FloatToHalf(scale), order);
    if constexpr (requires { Layout::kMin; }) Store(block + Layout::kMin, FloatToHalf(min), order);
  }

  void Bits(size_t offset, size_t lowest, size_t count, int value) const {
    block_[offset] |= static_cast<std::byte>((value & ((1 << count) - 1)) << lowest);
  }

  // Runs of `stride` values share `stride` bytes, the first run taking the lowest bits.
  void Packed(size_t offset, size_t width, size_t stride, size_t i, int value) const {
    const size_t runs = 8 / width;
    Bits(offset + i / (stride * runs) * stride + i % stride, i / stride % runs * width, width,
         value);
  }

  void Nibble(size_t stride, size_t i, int value) const {
    Packed(Layout::kQuants, 4, stride, i, value);
  }

  // Q4_K and Q5_K pack eight 6-bit scales (part 0) and eight minimums (part 1) into 12 bytes.
  void SixBits(size_t part, size_t j, int value) const {
    const size_t first = Layout::kSubscales + 4 * part + j % 4;
    if (j < 4) return Bits(first, 0, 6, value);
    Bits(Layout::kSubscales + 4 + j, 4 * part, 4, value);
    Bits(first, 6, 2, value >> 4);
  }

 private:
  std::byte* block_;
};

int IndexOfIq4Level(int8_t level) {
  static constexpr auto kIndexes = [] {
    std::array<uint8_t, 256> table{};
    for (uint8_t i = 0; i < 16; ++i) table[static_cast<uint8_t>(layout::Iq4Nl::kLevels[i])] = i;
    return table;
  }();
  return kIndexes[static_cast<uint8_t>(level)];
}

void PackQ8_0(const BlockCodes& codes, ByteOrder order, std::byte* block) {
  const Packer<layout::Q8_0> packer(block, order, codes.scale);
  for (size_t i = 0; i < 32; ++i) packer.Bits(layout::Q8_0::kQuants + i, 0, 8, codes.levels[i]);
}

// Q4_0, Q4_1, Q5_0 and Q5_1, which store level 0 as kZero.
template <class Layout, int kZero>
void PackNibbles(const BlockCodes& codes, ByteOrder order, std::byte* block) {
  const Packer<Layout> packer(block, order, codes.scale, codes.min);
  for (size_t i = 0; i < 32; ++i) packer.Nibble(16, i, codes.levels[i] + kZero);
  if constexpr (requires { Layout::kHigh; }) {
    uint32_t high = 0;
    for (size_t i = 0; i < 32; ++i) {
      high |= static_cast<uint32_t>(codes.levels[i] + kZero) / 16 << i;
    }
    Store(block + Layout::kHigh, high, order);
  }
}

void PackIq4Nl(const BlockCodes& codes, ByteOrder order, std::byte* block) {
  const Packer<layout::Iq4Nl> packer(block, order, codes.scale);
  for (size_t i = 0; i < 32; ++i) packer.Nibble(16, i, IndexOfIq4Level(codes.levels[i]));
}

void PackIq4Xs(const BlockCodes& codes, ByteOrder order, std::byte* block) {
  using L = layout::Iq4Xs;
  const Packer<L> packer(block, order, codes.scale);
  int high = 0;
  for (size_t j = 0; j < 8; ++j) {
    packer.Packed(L::kSubscales, 4, 1, j, codes.subscales[j] + 32);
    high |= (codes.subscales[j] + 32) / 16 << 2 * j;
  }
  Store(block + L::kHighSubscales, static_cast<uint16_t>(high), order);
  for (size_t i = 0; i < L::kValues; ++i) packer.Nibble(16, i, IndexOfIq4Level(codes.levels[i]));
}

void PackQ3K(const BlockCodes& codes, ByteOrder order, std::byte* block) {
  using L = layout::Q3K;
  const Packer<L> packer(block, order, codes.scale);
  for (size_t j = 0; j < 16; ++j) {
    packer.Packed(L::kSubscales, 4, 8, j, codes.subscales[j] + 32);
    packer.Packed(L::kSubscales + 8, 2, 4, j, (codes.subscales[j] + 32) / 16);
  }
  for (size_t i = 0; i < L::kValues; ++i) {
    packer.Packed(L::kQuants, 2, 32, i, codes.levels[i] + 4);
    packer.Packed(L::kHigh, 1, 32, i, (codes.levels[i] + 4) / 4);
  }
}

// Q4_K and Q5_K, whose minimum is subtracted.
template <class L>
void PackWithSubmins(const BlockCodes& codes, ByteOrder order, std::byte* block) {
  const Packer<L> packer(block, order, codes.scale, -codes.min);
  for (size_t j = 0; j < 8; ++j) {
    packer.SixBits(0, j, codes.subscales[j]);
    packer.SixBits(1, j, codes.submins[j]);
  }
  for (size_t i = 0; i < L::kValues; ++i) {
    packer.Nibble(32, i, codes.levels[i]);
    if constexpr (requires { L::kHigh; }) packer.Packed(L::kHigh, 1, 32, i, codes.levels[i] / 16);
  }
}

void PackQ6K(const BlockCodes& codes, ByteOrder order, std::byte* block) {
  using L = layout::Q6K;
  const Packer<L> packer(block, order, codes.scale);
  for (size_t j = 0; j < 16; ++j) packer.Bits(L::kSubscales + j, 0, 8, codes.subscales[j]);
  for (size_t i = 0; i < L::kValues; ++i) {
    packer.Nibble(64, i, codes.levels[i] + 32);
    packer.Packed(L::kHigh, 2, 32, i, (codes.levels[i] + 32) / 16);
  }
}

using Values = std::span<const float>;

// Written so that a NaN becomes 0, since casting one differs between CPUs.
int Truncate(float level, int highest) {
  return level > 0 ? static_cast<int>(std::min(level, static_cast<float>(highest))) : 0;
}

// The lowest level stands for the extreme value.
void RoundCentered(const Grid& grid, Values values, BlockCodes& codes) {
  const auto [lowest, highest] = grid.levels;
  codes.scale = Extreme(values) / static_cast<float>(lowest);
  const float inverse = Inverse(codes.scale);
  const float offset = 0.5F - static_cast<float>(lowest);
  for (size_t i = 0; i < values.size(); ++i) {
    codes.levels[i] =
        static_cast<int8_t>(Truncate(values[i] * inverse + offset, highest - lowest) + lowest);
  }
}

// The levels run from the least value to the greatest.
void RoundRanged(const Grid& grid, Values values, BlockCodes& codes) {
  const int highest = grid.levels.highest;
  codes.min = std::ranges::min(values);
  codes.scale = (std::ranges::max(values) - codes.min) / static_cast<float>(highest);
  const float inverse = Inverse(codes.scale);
  for (size_t i = 0; i < values.size(); ++i) {
    codes.levels[i] =
        static_cast<int8_t>(Truncate((values[i] - codes.min) * inverse + 0.5F, highest));
  }
}

void RoundBytes(const Grid& /*grid*/, Values values, BlockCodes& codes) {
  codes.scale = std::abs(Extreme(values)) / 127;
  const float inverse = Inverse(codes.scale);
  for (size_t i = 0; i < values.size(); ++i) {
    // Halving a doubled magnitude rounds ties away from zero, without a call to libm.
    const int magnitude = (Truncate(std::abs(values[i] * inverse) * 2, 254) + 1) / 2;
    codes.levels[i] = static_cast<int8_t>(values[i] < 0 ? -magnitude : magnitude);
  }
}

// Large values count for more: with no calibration to correct it, clipping them shrinks the output.
void RoundBySearch(const Grid& grid, Values values, BlockCodes& codes) {
  codes = StartBlock(grid, values);
  const float mean_square = std::inner_product(values.begin(), values.end(), values.begin(), 0.0F) /
                            static_cast<float>(values.size());
  constexpr std::array<float, kLargestGroup> kNothingCarried{};
  std::array<float, kLargestGroup> weights{};
  std::array<float, kLargestGroup> errors{};
  std::array<uint32_t, kLargestGroup> columns{};
  for (size_t first = 0; first < values.size(); first += grid.group) {
    for (size_t j = 0; j < grid.group; ++j) {
      weights[j] = mean_square + values[first + j] * values[first + j];
      columns[j] = static_cast<uint32_t>(first + j);
    }
    RoundGroup(grid,
               {&values[first], kNothingCarried.data(), weights.data(), nullptr, columns.data()},
               codes, errors.data());
  }
}

template <TensorType kType, auto kRound>
void EncodeBlocks(Values values, ByteOrder order, std::byte* blocks) {
  const Grid& grid = *GridOf(kType);
  const size_t bytes = InfoOf(kType).block_bytes;
  BlockCodes codes;
  for (; !values.empty(); values = values.subspan(grid.block()), blocks += bytes) {
    kRound(grid, values.first(grid.block()), codes);
    grid.pack(codes, order, blocks);
  }
}

struct Encoding {
  TensorType type;
  Encoder encode;
  Grid grid;
};

template <TensorType kType, auto kRound = RoundBySearch>
constexpr Encoding Row(Grid grid) {
  return {kType, EncodeBlocks<kType, kRound>, grid};
}

using enum TensorType;

constexpr Encoding kEncodings[] = {
    Row<kQ8_0, RoundBytes>({32, {-127, 127}, PackQ8_0}),
    Row<kQ4_0, RoundCentered>({32, {-8, 7}, PackNibbles<layout::Q4_0, 8>}),
    Row<kQ4_1, RoundRanged>({32, {0, 15}, PackNibbles<layout::Q4_1, 0>}),
    Row<kQ5_0, RoundCentered>({32, {-16, 15}, PackNibbles<layout::Q5_0, 16>}),
    Row<kQ5_1, RoundRanged>({32, {0, 31}, PackNibbles<layout::Q5_1, 0>}),
    Row<kIq4Nl>({32, {-127, 113}, PackIq4Nl, {1, 1}, true}),
    Row<kIq4Xs>({32, {-127, 113}, PackIq4Xs, {-32, 31}, true}),
    Row<kQ3K>({16, {-4, 3}, PackQ3K, {-32, 31}}),
    Row<kQ4K>({32, {0, 15}, PackWithSubmins<layout::Q4K>, {0, 63}}),
    Row<kQ5K>({32, {0, 31}, PackWithSubmins<layout::Q5K>, {0, 63}}),
    Row<kQ6K>({16, {-32, 31}, PackQ6K, {-128, 127}}),
};

void EncodeF32(Values values, ByteOrder order, std::byte* blocks) {
  for (size_t i = 0; i < values.size(); ++i) Store(blocks + 4 * i, values[i], order);
}

void EncodeF16(Values values, ByteOrder order, std::byte* blocks) {
  for (size_t i = 0; i < values.size(); ++i) Store(blocks + 2 * i, FloatToHalf(values[i]), order);
}

}  // namespace

const Grid* GridOf(TensorType type) {
  const auto* found = std::ranges::find(kEncodings, type, &Encoding::type);
  return found == std::end(kEncodings) ? nullptr : &found->grid;
}

Encoder EncoderOf(TensorType type) {
  if (type == kF32) return EncodeF32;
  if (type == kF16) return EncodeF16;
  const auto* found = std::ranges::find(kEncodings, type, &Encoding::type);
  return found == std::end(kEncodings) ? nullptr : found->encode;
}

}  // namespace ullm
