// How each quantised type unpacks. A type needs nothing else for its products.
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

// The types of 256 weights to a block. Each group has a small integer scale s, and in
// some types a minimum m. Groups of 16 are emitted four at a time, as they share bytes: 0 2 4 6,
// 1 3 5 7, 8 10 12 14, 9 11 13 15.

// Moves bit kFrom of each byte to kTo. What lands elsewhere is for the caller to mask.
template <size_t kFrom, size_t kTo>
U8 MoveBits(U8 bytes) {
  if constexpr (kFrom == kTo) return bytes;
  return vec_rl(bytes, Bytes16((kTo - kFrom) % 8));
}

template <size_t kWhich>
auto Nibble(const auto& bytes) {
  return kWhich == 0 ? LowNibbles(bytes) : HighNibbles(bytes);
}

// A block's half-float scale, to be multiplied by small integers that lie four to a word.
class Subscaler {
 public:
  explicit Subscaler(F32 scale, float zero = 0)
      : scale_(scale), cancel_(Times(scale, Floats(-0x1p15F - zero))) {}

  // scale * (byte kByte of each word - zero). A vperm drops the byte into the float 2^15, whose
  // share the multiply-add then takes out, exactly.
  template <size_t kByte>
  F32 Apply(U8 words) const {
    const U8 drop = MakeBytes(
        [](size_t i) { return i % 4 == (kBigEndian ? 2 : 1) ? 16 + i / 4 * 4 + kByte : i % 4; });
    return vec_madd(As<F32>(vec_perm(As<U8>(Floats(0x1p15F)), words, drop)), scale_, cancel_);
  }

 private:
  F32 scale_;
  F32 cancel_;
};

inline F32 Negated(F32 x) { return vec_xor(x, Floats(-0.0F)); }

// IQ4_XS: weight = d * (s - 32) * kLevels[q], with a 6-bit s for each 32 weights.
struct Iq4Xs : layout::Iq4Xs {
  static constexpr QuantScheme kScheme = Iq4Nl::kScheme;

  static void Unpack(const Rows& rows, auto arrange, auto emit) {
    // Each byte of high bits is copied to the two bytes of low bits that it belongs to.
    const Quad words = Transposed(rows.Load(0));
    const U8 spread = MakeBytes([](size_t i) { return i / 4 * 4 + 3 - i % 4 / 2; });
    const U8 high = vec_perm(words[0], words[0], rows.ForFileOrder<2>(spread));
    const U8 aligned = vec_rl(high, MakeBytes([](size_t i) { return i % 2 == 0 ? 4 : 0; }));
    const U8 scales[2] = {Blend(LowNibbles(words[1]), aligned, Bytes16(0x30)),
                          Blend(HighNibbles(words[1]), MoveBits<6, 4>(aligned), Bytes16(0x30))};
    const Subscaler scale(rows.Halves(kScale), 32);
    Unroll<8>([&](auto j) {
      const Quad quants = arrange(rows.Load(kQuants + 16 * j));
      emit(Iq4Nl::Make(quants, scale.Apply<j / 2>(scales[j % 2])));
#ifdef __VSX__
      asm volatile("");  // Otherwise GCC starts all eight panels at once, and spills them.
#endif
    });
  }
};

// Q4_K and Q5_K: weight = d * s * q - dmin * m, with a 6-bit s and m for each 32 weights.
template <class L>
struct NibblesK : L {
  static constexpr QuantScheme kScheme = {.has_min = true};

  static void Unpack(const Rows& rows, auto arrange, auto emit) {
    // Words 1 and 2 hold the first four scales and minimums, and the top bits of the last four.
    const Quad words = Transposed(rows.Load(0));
    const auto last_four = [](U8 nibbles, U8 tops) {
      return Blend(nibbles, MoveBits<6, 4>(tops), Bytes16(0x30));
    };
    const U8 scales[2] = {vec_and(words[1], Bytes16(63)),
                          last_four(LowNibbles(words[3]), words[1])};
    const U8 mins[2] = {vec_and(words[2], Bytes16(63)), last_four(HighNibbles(words[3]), words[2])};
    const Subscaler scale(rows.Halves(L::kScale));
    const Subscaler min(Negated(rows.NextHalves(L::kScale)));

    F32 subscales[8];
    F32 submins[8];
    Unroll<8>([&](auto j) {
      subscales[j] = scale.Apply<j % 4>(scales[j / 4]);
      submins[j] = min.Apply<j % 4>(mins[j / 4]);
    });

    // Each 32 bytes hold two panels. Unrolled further, this would not fit in the registers.
    const Loader loader(rows.at());
    Rows quants = rows.Plus(L::kQuants);
    U8 turn = Bytes16(4);  // Brings this panel's fifth bits to bit 4.
#pragma GCC unroll 1
    for (size_t j = 0; j < 8; j += 2, quants.Advance(32)) {
      Unroll<2>([&](auto which) {
        const auto levels = [&](size_t offset) {
          const Quad bytes = quants.Load(loader, offset);
          if constexpr (requires { L::kHigh; }) {
            const auto join = [&](U8 low, U8 high) {
              return Blend(low, vec_rl(high, turn), Bytes16(16));
            };
            return arrange(Map(join, Nibble<which>(bytes), rows.Load(loader, L::kHigh + offset)));
          }
          return Nibble<which>(arrange(bytes));
        };
        emit(Panel<kScheme>{{levels(0), levels(16)}, subscales[j + which], submins[j + which]});
        turn = vec_sub(turn, Bytes16(1));
      });
    }
  }
};

// Calls body(i, scales) for each four groups of 16, with a word of their bytes from `subscales`.
// Unrolled, this would not fit in the registers.
void ForEachFourGroups(const Quad& subscales, auto body) {
  const U8 evens = MakeBytes([](size_t i) { return i / 4 * 4 + i % 2 * 2 + i % 4 / 2 * 16; });
  const Quad words = MakeQuad([&](size_t i) {
    return vec_perm(subscales[i / 2 * 2], subscales[i / 2 * 2 + 1], vec_add(evens, Bytes16(i % 2)));
  });
#pragma GCC unroll 1
  for (size_t i = 0; i < 4; ++i) body(i, words[i]);
}

// Q6_K: weight = d * s * (q - 32), with a signed byte s for each 16 weights.
struct Q6K : layout::Q6K {
  static constexpr QuantScheme kScheme = {.zero_point = 32, .group = 16};

  static void Unpack(const Rows& rows, auto arrange, auto emit) {
    const Subscaler scale(rows.Halves(kScale), 128);
    const Loader loader(rows.at());
    ForEachFourGroups(Transposed(rows.Load(kSubscales)), [&](size_t i, U8 scales) {
      const Quad high = arrange(rows.Plus(16 * i).Load(loader, kHigh));
      const Rows quants = rows.Plus(16 * (i + (i & 2)));
      Unroll<4>([&](auto k) {
        const Quad low = Nibble<k / 2>(arrange(quants.Load(loader, kQuants + k % 2 * 32)));
        const auto join = [](U8 nibbles, U8 pairs) { return Blend(nibbles, pairs, Bytes16(0x30)); };
        emit(Panel<kScheme>{{Map(join, low, Map(MoveBits<2 * k, 4>, high))},
                            scale.Apply<k>(ToUnsigned(scales))});
      });
    });
  }
};

// Q3_K: weight = d * (s - 32) * (q - 4), with a 6-bit s for each 16 weights.
struct Q3K : layout::Q3K {
  static constexpr QuantScheme kScheme = {.zero_point = 4, .group = 16};

  // Bits 0 to 3 of `low` hold two groups' low bits, and bits 3 and 4 of `high` their third bits.
  // One select makes a 5-bit index, and a table puts its bits in order.
  template <size_t kWhich>
  static U8 Levels(U8 low, U8 high) {
    if constexpr (kWhich == 0) {
      const U8 table = MakeBytes([](size_t i) { return i % 4 + i / 8 * 4; });
      return LookUpNibbles(table, Blend(low, high, Bytes16(8)));
    }
    return vec_perm(MakeBytes([](size_t i) { return i / 4; }),
                    MakeBytes([](size_t i) { return i / 4 + 4; }), Blend(low, high, Bytes16(16)));
  }

  static void Unpack(const Rows& rows, auto arrange, auto emit) {
    // The scales' twelve bytes are words 1 to 3 here, since the block ends too soon after them.
    const Quad words = Transposed(rows.Load(kSubscales - 4));
    Quad subscales;
    Unroll<4>([&](auto i) {
      subscales.vectors[i] =
          Blend(Nibble<i / 2>(words[1 + i % 2]), MoveBits<2 * i, 4>(words[3]), Bytes16(0x30));
    });
    const Subscaler scale(rows.Halves(kScale), 32);
    const Loader loader(rows.at());
    ForEachFourGroups(subscales, [&](size_t i, U8 scales) {
      // These bring bit 0, or in the block's second half bit 4, to bit 3.
      static constexpr U32 kTurns[2] = {{0x03030303, 0x03030303, 0x03030303, 0x03030303},
                                        {0x07070707, 0x07070707, 0x07070707, 0x07070707}};
      Quad high = Map([&](U8 x) { return vec_rl(x, As<U8>(kTurns[i / 2])); },
                      arrange(rows.Plus(i % 2 * 16).Load(loader, kHigh)));
      Quad low = arrange(rows.Plus(16 * i).Load(loader, kQuants));
      Unroll<4>([&](auto k) {
        if constexpr (k == 2) {
          low = HighNibbles(low);
          high = Map(MoveBits<2, 0>, high);
        }
        emit(Panel<kScheme>{{Map(Levels<k % 2>, low, high)}, scale.Apply<k>(scales)});
      });
    });
  }
};

// Q2_K: weight = d * s * q - dmin * m, with a 4-bit s and m for each 16 weights.
struct Q2K : layout::Q2K {
  static constexpr QuantScheme kScheme = {.has_min = true, .group = 16};

  // The kWhich-th pair of bits of each byte.
  template <size_t kWhich>
  static U8 BitPair(U8 bytes) {
    const U8 table = MakeBytes([](size_t i) { return kWhich % 2 == 0 ? i % 4 : i / 4; });
    return LookUpNibbles(table, kWhich < 2 ? bytes : HighNibbles(bytes));
  }

  static void Unpack(const Rows& rows, auto arrange, auto emit) {
    const Subscaler scale(rows.Halves(kScale));
    const Subscaler min(Negated(rows.NextHalves(kScale)));
    const Loader loader(rows.at());
    ForEachFourGroups(Transposed(rows.Load(kSubscales)), [&](size_t i, U8 both) {
      const Quad quants = arrange(rows.Plus(16 * i).Load(loader, kQuants));
      Unroll<4>([&](auto k) {
        emit(Panel<kScheme>{{Map(BitPair<k>, quants)},
                            scale.Apply<k>(LowNibbles(both)),
                            min.Apply<k>(HighNibbles(both))});
      });
    });
  }
};

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_BLOCKS_H_
