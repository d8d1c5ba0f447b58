// How each quantised type unpacks. This is all that a type needs to get both integer products.
#ifndef ULLM_KERNELS_VECTOR_PANELS_H_
#define ULLM_KERNELS_VECTOR_PANELS_H_

#include "ullm/kernels/vector/rows.h"
#include "ullm/tensor/layout.h"

namespace ullm {
namespace {

// How a type's levels relate to its weights: weight = scale * (level - zero) + min. Levels stay
// unsigned, as vmsummbm wants; `zero` and `min` are applied through the activations' sums.
struct Form {
  int zero = 0;
  bool has_min = false;
  size_t parts = 1;  // 2 if each half of the 32 values has a scale of its own.

  // Whether a lane's products always sum to less than 2^15.
  constexpr bool narrow() const { return zero < 128; }
};

// 32 weights of each of four rows.
template <Form kForm>
struct Panel {
  U8 levels[4][2];
  F32 scale[kForm.parts];  // A lane for each row.
  F32 min[kForm.parts];
};

// Each type has kForm, and Unpack(rows, emit), which calls emit(panel) for each panel of
// the four blocks at `rows`.

template <Form kForm>
Panel<kForm> UnpackSignedBytes(const Rows& rows, size_t offset) {
  Panel<kForm> panel;
  const Loader loader(rows.at() + offset);
  Unroll<4>([&](size_t r) {
    Unroll<2>([&](size_t half) {
      panel.levels[r][half] = ToUnsigned(rows.Load(loader, r, offset + 16 * half));
    });
  });
  return panel;
}

struct Q8_0 : layout::Q8_0 {
  static constexpr Form kForm = {.zero = 128};

  static void Unpack(const Rows& rows, auto emit) {
    Panel<kForm> panel = UnpackSignedBytes<kForm>(rows, kQuants);
    panel.scale[0] = rows.Halves(kScale);
    emit(panel);
  }
};

// llama2.c's bytes, whose scales lie apart, one for each group.
struct Int8 {
  static constexpr size_t kValues = 32, kBytes = 32;
  static constexpr Form kForm = {.zero = 128};

  static void Unpack(const Rows& rows, auto emit) {
    Panel<kForm> panel = UnpackSignedBytes<kForm>(rows, 0);
    panel.scale[0] = rows.GroupScales();
    emit(panel);
  }
};

// Q4_0, Q4_1, Q5_0 and Q5_1.
template <class L, int kZero>
struct Nibbles : L {
  static constexpr Form kForm = {.zero = kZero, .has_min = kZero == 0};

  static void Unpack(const Rows& rows, auto emit) {
    Panel<kForm> panel;
    Unroll<4>([&](size_t r) {
      const U8 nibbles = rows.Load(r, L::kQuants);
      panel.levels[r][0] = LowNibbles(nibbles);
      panel.levels[r][1] = HighNibbles(nibbles);
    });
    if constexpr (requires { L::kHigh; }) AddFifthBits(rows, panel);
    panel.scale[0] = rows.Halves(L::kScale);
    if constexpr (kForm.has_min) panel.min[0] = rows.NextHalves(L::kScale);
    emit(panel);
  }

  // Each byte of the 32-bit word is copied to its eight values, and rotated to put their bit at 4.
  static void AddFifthBits(const Rows& rows, Panel<kForm>& panel) {
    const U8 turns = {4, 3, 2, 1, 0, 7, 6, 5, 4, 3, 2, 1, 0, 7, 6, 5};
    const U8 low_half = {3, 3, 3, 3, 3, 3, 3, 3, 2, 2, 2, 2, 2, 2, 2, 2};
    const U8 pattern = vec_xor(low_half, rows.swapped() ? Bytes16(3) : Bytes16(0));
    Unroll<2>([&](size_t half) {
      const U8 bytes = half == 0 ? pattern : vec_xor(pattern, Bytes16(2));
      const Loader loader(rows.at(), vec_add(bytes, Bytes16(L::kHigh)));
      Unroll<4>([&](size_t r) {
        const U8 bits = vec_rl(rows.Load(loader, r, 0, L::kQuants), turns);
        panel.levels[r][half] = Blend(panel.levels[r][half], bits, Bytes16(16));
      });
    });
  }
};

struct Iq4Nl : layout::Iq4Nl {
  static constexpr Form kForm = {.zero = 128};

  static Panel<kForm> Levels(const Rows& rows, size_t offset) {
    const U8 table = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return U8{static_cast<uint8_t>(kLevels[kIndex] + kForm.zero)...};
    }
    (std::make_index_sequence<16>());
    Panel<kForm> panel;
    Unroll<4>([&](size_t r) {
      const U8 nibbles = rows.Load(r, offset);
      panel.levels[r][0] = LookUpNibbles(table, nibbles);
      panel.levels[r][1] = LookUpNibbles(table, HighNibbles(nibbles));
    });
    return panel;
  }

  static void Unpack(const Rows& rows, auto emit) {
    Panel<kForm> panel = Levels(rows, kQuants);
    panel.scale[0] = rows.Halves(kScale);
    emit(panel);
  }
};

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_PANELS_H_
