// Four rows of a matrix, read side by side.
#ifndef ULLM_KERNELS_VECTOR_ROWS_H_
#define ULLM_KERNELS_VECTOR_ROWS_H_

#include "ullm/kernels/product.h"
#include "ullm/kernels/vector/math.h"

namespace ullm {
namespace {

// For each byte order and even misalignment: a vperm control that takes the half float lying there
// in each of two vectors, and puts them at the top of alternate words.
struct HalfGathers {
  alignas(16) uint8_t controls[2][8][16] = {};

  constexpr HalfGathers() {
    for (size_t swapped = 0; swapped < 2; ++swapped) {
      for (size_t slot = 0; slot < 8; ++slot) {
        for (size_t i = 0; i < 16; ++i) {
          controls[swapped][slot][i] =
              static_cast<uint8_t>(i / 4 % 2 * 16 + 2 * slot + (i + swapped) % 2);
        }
      }
    }
  }
};
constexpr HalfGathers kHalfGathers;

// A vperm pattern that puts numbers of kWidth bytes into the CPU's order.
template <size_t kWidth>
U8 NativeOrder(bool swapped) {
  return vec_xor(Identity(), swapped ? Bytes16(kWidth - 1) : Bytes16(0));
}

// The rows are a multiple of eight apart. Rows have an even size, so all four are then equally
// misaligned and can share every permute control. Far apart, they are four long streams to memory.
class Rows {
 public:
  Rows(const Matrix& matrix, size_t row_bytes, size_t first, size_t spacing)
      : matrix_(matrix), swapped_(matrix.order != kNativeOrder) {
    for (size_t r = 0; r < 4; ++r) starts_[r] = matrix.data + (first + r * spacing) * row_bytes;
  }

  bool swapped() const { return swapped_; }
  const std::byte* At(size_t r, size_t offset) const { return starts_[r] + offset; }

  U8 Load(size_t r, size_t offset) const { return LoadUnaligned(At(r, offset), At(0, offset)); }

  // Each row's half float at `offset`, in that row's lane.
  F32 Halves(size_t offset) const {
    const size_t slot = reinterpret_cast<uintptr_t>(At(0, offset)) % 16 / 2;
    const U8 control = *reinterpret_cast<const U8*>(kHalfGathers.controls[swapped_ ? 1 : 0][slot]);
    const auto pair = [&](size_t r) {
      return vec_perm(LoadAligned<U32>(At(r, offset)), LoadAligned<U32>(At(r + 1, offset)),
                      control);
    };
    return WidenHalves(vec_sld(pair(0), pair(2), 8));
  }

  // For kInt8: the scale of each row's group at `offset`, in that row's lane.
  F32 GroupScales(size_t offset) const {
    U8 scales[4];
    for (size_t r = 0; r < 4; ++r) {
      const size_t group =
          static_cast<size_t>(At(r, offset) - matrix_.data) >> __builtin_ctzl(matrix_.group);
      const std::byte* at = matrix_.scales + group * sizeof(float);
      scales[r] = vec_perm(LoadAligned<U8>(at), LoadAligned<U8>(at + 3), vec_lvsl(0, Raw(at)));
    }
    Transpose(scales[0], scales[1], scales[2], scales[3]);
    return As<F32>(vec_perm(scales[0], scales[0], NativeOrder<4>(swapped_)));
  }

  // Sixteen bytes of each row, turned so that words[i] holds each row's word i in that row's lane.
  void LoadWords(size_t offset, U8 (&words)[4]) const {
    for (size_t r = 0; r < 4; ++r) words[r] = Load(r, offset);
    Transpose(words[0], words[1], words[2], words[3]);
  }

  void Prefetch(size_t offset) const {
    if constexpr (kNeedsPrefetch) {
      for (size_t r = 0; r < 4; ++r) __builtin_prefetch(At(r, offset));
    }
  }

 private:
  const Matrix& matrix_;
  const std::byte* starts_[4];
  bool swapped_;
};

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_ROWS_H_
