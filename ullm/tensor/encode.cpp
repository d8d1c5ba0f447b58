#include "ullm/tensor/encode.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ullm/tensor/half.h"
#include "ullm/tensor/layout.h"

namespace ullm {
namespace {

using BlockValues = std::span<const float, 32>;
using Levels = std::array<uint8_t, 32>;

// A scale so small that its inverse overflows is zero as a half float anyway.
float Inverse(float scale) { return std::abs(scale) > 0x1p-120F ? 1 / scale : 0; }

// The first value of greatest magnitude, with its sign.
float Extreme(BlockValues values) {
  float extreme = 0;
  for (const float value : values) {
    if (std::abs(value) > std::abs(extreme)) extreme = value;
  }
  return extreme;
}

// Written so that a NaN becomes 0, since casting one differs between CPUs.
uint8_t Truncate(float level, int highest) {
  return level > 0 ? static_cast<uint8_t>(std::min(level, static_cast<float>(highest))) : 0;
}

template <class Layout>
void StoreLevels(const Levels& levels, ByteOrder order, std::byte* block) {
  for (size_t i = 0; i < 16; ++i) {
    block[Layout::kQuants + i] = static_cast<std::byte>((levels[i] & 15) | levels[i + 16] << 4);
  }
  if constexpr (requires { Layout::kHigh; }) {
    uint32_t high = 0;
    for (size_t i = 0; i < 32; ++i) high |= static_cast<uint32_t>(levels[i] >> 4) << i;
    Store(block + Layout::kHigh, high, order);
  }
}

// Level 0 stands for the extreme value, and the middle level for zero.
template <class Layout, int kLevels>
void EncodeCentred(BlockValues values, ByteOrder order, std::byte* block) {
  constexpr float kMiddle = kLevels / 2.0F;
  const float scale = Extreme(values) / -kMiddle;
  const float inverse = Inverse(scale);
  Levels levels{};
  for (size_t i = 0; i < 32; ++i) {
    levels[i] = Truncate(values[i] * inverse + (kMiddle + 0.5F), kLevels - 1);
  }
  Store(block + Layout::kScale, FloatToHalf(scale), order);
  StoreLevels<Layout>(levels, order, block);
}

// The levels run from the least value to the greatest.
template <class Layout, int kLevels>
void EncodeRanged(BlockValues values, ByteOrder order, std::byte* block) {
  const float min = std::ranges::min(values);
  const float scale = (std::ranges::max(values) - min) / (kLevels - 1);
  const float inverse = Inverse(scale);
  Levels levels{};
  for (size_t i = 0; i < 32; ++i) {
    levels[i] = Truncate((values[i] - min) * inverse + 0.5F, kLevels - 1);
  }
  Store(block + Layout::kScale, FloatToHalf(scale), order);
  Store(block + Layout::kMin, FloatToHalf(min), order);
  StoreLevels<Layout>(levels, order, block);
}

void EncodeBytes(BlockValues values, ByteOrder order, std::byte* block) {
  const float scale = std::abs(Extreme(values)) / 127;
  const float inverse = Inverse(scale);
  Store(block + layout::Q8_0::kScale, FloatToHalf(scale), order);
  for (size_t i = 0; i < 32; ++i) {
    // Halving a doubled magnitude rounds ties away from zero, without a call to libm.
    const int magnitude = (Truncate(std::abs(values[i] * inverse) * 2, 254) + 1) / 2;
    block[layout::Q8_0::kQuants + i] =
        static_cast<std::byte>(values[i] < 0 ? -magnitude : magnitude);
  }
}

template <class Layout, auto kEncodeBlock>
void EncodeBlocks(std::span<const float> values, ByteOrder order, std::byte* blocks) {
  for (; !values.empty(); values = values.subspan(32), blocks += Layout::kBytes) {
    kEncodeBlock(values.first<32>(), order, blocks);
  }
}

}  // namespace

void EncodeF32(std::span<const float> values, ByteOrder order, std::byte* blocks) {
  for (size_t i = 0; i < values.size(); ++i) Store(blocks + 4 * i, values[i], order);
}

void EncodeF16(std::span<const float> values, ByteOrder order, std::byte* blocks) {
  for (size_t i = 0; i < values.size(); ++i) Store(blocks + 2 * i, FloatToHalf(values[i]), order);
}

void EncodeQ8_0(std::span<const float> values, ByteOrder order, std::byte* blocks) {
  EncodeBlocks<layout::Q8_0, EncodeBytes>(values, order, blocks);
}

void EncodeQ4_0(std::span<const float> values, ByteOrder order, std::byte* blocks) {
  EncodeBlocks<layout::Q4_0, EncodeCentred<layout::Q4_0, 16>>(values, order, blocks);
}

void EncodeQ4_1(std::span<const float> values, ByteOrder order, std::byte* blocks) {
  EncodeBlocks<layout::Q4_1, EncodeRanged<layout::Q4_1, 16>>(values, order, blocks);
}

void EncodeQ5_0(std::span<const float> values, ByteOrder order, std::byte* blocks) {
  EncodeBlocks<layout::Q5_0, EncodeCentred<layout::Q5_0, 32>>(values, order, blocks);
}

void EncodeQ5_1(std::span<const float> values, ByteOrder order, std::byte* blocks) {
  EncodeBlocks<layout::Q5_1, EncodeRanged<layout::Q5_1, 32>>(values, order, blocks);
}

}  // namespace ullm
