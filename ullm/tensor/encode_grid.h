// The quantised types as an encoder sees them: the values that each can hold, and how it packs
// them.
#ifndef ULLM_TENSOR_ENCODE_GRID_H_
#define ULLM_TENSOR_ENCODE_GRID_H_

#include <array>
#include <cstdint>

#include "ullm/base/bytes.h"
#include "ullm/tensor/type_id.h"

namespace ullm {

// One block, unpacked. Value i, in group g, is
//   scale * subscales[g] * levels[i] + min * submins[g]
// A block of one group stores no subscale or submin: both are 1.
struct BlockCodes {
  float scale = 0;
  float min = 0;
  std::array<int8_t, 16> subscales{};
  std::array<int8_t, 16> submins{};
  std::array<int8_t, 256> levels{};
};

struct Grid {
  struct Bounds {
    int lowest;
    int highest;
  };

  size_t group;  // Values that share a subscale: 16 or 32.
  Bounds levels;
  void (*pack)(const BlockCodes& codes, ByteOrder order, std::byte* block);
  Bounds subscales = {1, 1};  // Of the submins too.
  bool nonlinear = false;     // The levels are those of layout::Iq4Nl, not every integer.

  bool has_min() const { return levels.lowest == 0; }
  bool has_subscales() const { return subscales.highest > 1; }
  size_t block() const { return has_subscales() ? 256 : 32; }
};

// Null for a type that is not quantised, or that ullm only reads.
const Grid* GridOf(TensorType type);

}  // namespace ullm

#endif  // ULLM_TENSOR_ENCODE_GRID_H_
