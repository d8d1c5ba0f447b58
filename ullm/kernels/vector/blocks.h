// How each type of 32 weights to a block unpacks. A type needs nothing else for its products.
#ifndef ULLM_KERNELS_VECTOR_BLOCKS_H_
#define ULLM_KERNELS_VECTOR_BLOCKS_H_

#include "ullm/kernels/vector/rows.h"
#include "ullm/tensor/layout.h"

namespace ullm {
namespace {

// weight = scale * (level - zero_point) + min. Levels stay unsigned, as vmsummbm wants; the zero
// point and the minimum are applied through the sums of the activations.
struct QuantScheme {
  int zero_point = 0;
  bool has_min = false;
  size_t group = 32;  // The weights that share a scale: 16 or 32.

  // Whether a lane's products always sum to less than 2^15.
  constexpr bool narrow() const { return zero_point < 128; }
};

// One group of each of four rows.
template <QuantScheme kScheme>
struct Panel {
  Quad levels[kScheme.group / 16];
  F32 scale;  // A lane for each row.
  F32 min = {};
};

// Each type has kScheme, and Unpack(rows, arrange, emit), which calls emit(panel) for each panel of
// the four blocks at `rows`. Levels must pass through arrange(quad), which transposes them for a
// batch. That is cheapest while they are still packed. In the formulas, d is the block's scale.

inline Quad LowNibbles(const Quad& bytes) {
  return Map([](U8 x) { return LowNibbles(x); }, bytes);
}
inline Quad HighNibbles(const Quad& bytes) {
  return Map([](U8 x) { return HighNibbles(x); }, bytes);
}

// weight = d * q, for a signed byte q.
struct Q8_0 : layout::Q8_0 {
  static constexpr QuantScheme kScheme = {.zero_point = 128};

  static Panel<kScheme> Make(const Rows& rows, auto arrange, size_t offset, F32 scale) {
    const Loader loader(rows.at() + offset);
    const auto levels = [&](size_t at) { return Map(ToUnsigned, arrange(rows.Load(loader, at))); };
    return {{levels(offset), levels(offset + 16)}, scale};
  }

  static void Unpack(const Rows& rows, auto arrange, auto emit) {
    emit(Make(rows, arrange, kQuants, rows.Halves(kScale)));
  }
};

// llama2.c's type. weight = s * q, where the scale s of q's group is stored elsewhere.
struct Int8 {
  static constexpr size_t kValues = 32, kBytes = 32;
  static constexpr QuantScheme kScheme = Q8_0::kScheme;

  static void Unpack(const Rows& rows, auto arrange, auto emit) {
    emit(Q8_0::Make(rows, arrange, 0, rows.GroupScales()));
  }
};

// Q4_0: weight = d * (q - 8)     Q4_1: weight = d * q + m
// Q5_0: weight = d * (q - 16)    Q5_1: weight = d * q + m
// The low nibbles are values 0 to 15, and the high ones 16 to 31. Q5's fifth bits are one word.
template <class L, int kZeroPoint>
struct Nibbles : L {
  static constexpr QuantScheme kScheme = {.zero_point = kZeroPoint, .has_min = kZeroPoint == 0};

  static void Unpack(const Rows& rows, auto arrange, auto emit) {
    const Quad quants = rows.Load(L::kQuants);
    Panel<kScheme> panel = {};
    if constexpr (requires { L::kHigh; }) {
      panel.levels[0] = arrange(AddFifthBits<0>(rows, LowNibbles(quants)));
      panel.levels[1] = arrange(AddFifthBits<1>(rows, HighNibbles(quants)));
    } else {
      const Quad arranged = arrange(quants);
      panel.levels[0] = LowNibbles(arranged);
      panel.levels[1] = HighNibbles(arranged);
    }
    panel.scale = rows.Halves(L::kScale);
    if constexpr (kScheme.has_min) panel.min = rows.NextHalves(L::kScale);
    emit(panel);
  }

  // Each byte of the word is copied to its eight values, and rotated to put their bit at 4.
  template <size_t kHalf>
  static Quad AddFifthBits(const Rows& rows, const Quad& nibbles) {
    const U8 turns = MakeBytes([](size_t i) { return (4 - i) % 8; });
    const U8 bytes =
        rows.ForFileOrder<4>(MakeBytes([](size_t i) { return 3 - 2 * kHalf - i / 8; }));
    const Loader loader(rows.at(), vec_add(bytes, Bytes16(L::kHigh)));
    return Map([&](U8 low, U8 high) { return Blend(low, vec_rl(high, turns), Bytes16(16)); },
               nibbles, rows.Load(loader, 0, L::kQuants));
  }
};

// weight = d * kLevels[q], with the nibbles ordered as in Q4_0.
struct Iq4Nl : layout::Iq4Nl {
  static constexpr QuantScheme kScheme = {.zero_point = 128};

  static Panel<kScheme> Make(const Quad& quants, F32 scale) {
    const U8 table = MakeBytes([](size_t i) { return kLevels[i] + kScheme.zero_point; });
    const auto look_up = [&](U8 nibbles) { return LookUpNibbles(table, nibbles); };
    return {{Map(look_up, quants), Map(look_up, HighNibbles(quants))}, scale};
  }

  static void Unpack(const Rows& rows, auto arrange, auto emit) {
    const Quad quants = arrange(rows.Load(kQuants));
    emit(Make(quants, rows.Halves(kScale)));
  }
};

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_BLOCKS_H_
