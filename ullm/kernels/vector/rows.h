// Four rows of a matrix, read side by side.
#ifndef ULLM_KERNELS_VECTOR_ROWS_H_
#define ULLM_KERNELS_VECTOR_ROWS_H_

#include "ullm/kernels/product.h"
#include "ullm/kernels/vector/math.h"

namespace ullm {
namespace {

// For each byte order and even misalignment: a vperm control that takes two half floats from
// that place in each of two vectors, and puts them in alternate words.
struct HalfGathers {
  alignas(16) uint8_t controls[2][8][16] = {};

  constexpr HalfGathers() {
    for (size_t swapped = 0; swapped < 2; ++swapped) {
      for (size_t slot = 0; slot < 8; ++slot) {
        for (size_t i = 0; i < 16; ++i) {
          controls[swapped][slot][i] =
              static_cast<uint8_t>(i / 4 % 2 * 16 + (2 * slot + (i % 4 ^ swapped)) % 16);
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

// A place in four rows. They are a multiple of eight apart and of even size, so all four are
// equally misaligned and share every permute control. Far apart, they are four long streams to
// memory.
class Rows {
 public:
  Rows(const Matrix& matrix, const std::byte* at, size_t stride)
      : swapped_(matrix.order != kNativeOrder),
        gathers_(kHalfGathers.controls[swapped_ ? 1 : 0][0]),
        data_(matrix.data),
        scales_(matrix.scales),
        group_(matrix.group) {
    MoveTo(at, stride);
  }

  void MoveTo(const std::byte* at, size_t stride) {
    at_ = at;
    Unroll<4>([&](size_t r) { steps_[r] = r * stride; });
  }
  void Advance(size_t bytes) { at_ += bytes; }

  // Makes the compiler load again what it has loaded before, instead of spilling it meanwhile.
  void Forget() { asm volatile("" : "+r"(at_)); }

  bool swapped() const { return swapped_; }
  const std::byte* at() const { return at_; }
  size_t step(size_t r) const { return steps_[r]; }

  // Sixteen bytes of row r, of which only the first `length` matter. This shares an aligned load
  // with the field before, be that a vector or a block's leading scale.
  U8 Load(const Loader& loader, size_t r, size_t offset, size_t length = 16) const {
    return loader.Load(at_ + offset, steps_[r], offset <= 2 ? offset : 1, length);
  }
  U8 Load(size_t r, size_t offset) const { return Load(Loader(at_ + offset), r, offset); }

  // Each row's half float at `offset`, in that row's lane.
  F32 Halves(size_t offset) const { return WidenHalves(HalfPairs(offset)); }

  // Likewise the one after it, if the two lie in one aligned word.
  F32 NextHalves(size_t offset) const {
    const U32 pairs = HalfPairs(offset);
    return WidenHalves(vec_sld(pairs, pairs, 2));
  }

  // For kInt8: the scale of each row's group, in that row's lane.
  F32 GroupScales() const {
    U8 scales[4];
    Unroll<4>([&](size_t r) {
      const size_t group = static_cast<size_t>(at_ + steps_[r] - data_) >> __builtin_ctzl(group_);
      const std::byte* at = scales_ + group * sizeof(float);
      scales[r] = vec_perm(LoadAligned<U8>(at, 0), LoadAligned<U8>(at, 3), vec_lvsl(0, Raw(at)));
    });
    Transpose(scales[0], scales[1], scales[2], scales[3]);
    return As<F32>(vec_perm(scales[0], scales[0], NativeOrder<4>(swapped_)));
  }

  // Sixteen bytes of each row, turned so that words[i] holds each row's word i in that row's lane.
  void LoadWords(size_t offset, U8 (&words)[4]) const {
    Unroll<4>([&](size_t r) { words[r] = Load(r, offset); });
    Transpose(words[0], words[1], words[2], words[3]);
  }

  void Prefetch(size_t offset) const {
    if constexpr (kNeedsPrefetch) {
      Unroll<4>([&](size_t r) { __builtin_prefetch(Pinned(at_ + offset) + steps_[r]); });
    }
  }

 private:
  U32 HalfPairs(size_t offset) const {
    const std::byte* at = at_ + offset;
    const U8 control = LoadAligned<U8>(gathers_, (reinterpret_cast<uintptr_t>(at) & 14) * 8);
    const auto two_rows = [&](size_t r) {
      return vec_perm(LoadAligned<U8>(at, steps_[r]), LoadAligned<U8>(at, steps_[r + 1]), control);
    };
    return As<U32>(vec_sld(two_rows(0), two_rows(2), 8));
  }

  const std::byte* at_ = nullptr;
  size_t steps_[4] = {};
  bool swapped_;
  const uint8_t* gathers_;
  const std::byte* data_;
  const std::byte* scales_;
  size_t group_;
};

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_ROWS_H_
