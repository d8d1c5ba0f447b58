// How the K types unpack: eight panels to a block, under small integer scales.
#ifndef ULLM_KERNELS_VECTOR_K_PANELS_H_
#define ULLM_KERNELS_VECTOR_K_PANELS_H_

#include "ullm/kernels/vector/panels.h"

namespace ullm {
namespace {

// Moves bit kFrom of each byte to kTo. What lands elsewhere is for the caller to mask.
template <size_t kFrom, size_t kTo>
U8 MoveBits(U8 bytes) {
  if constexpr (kFrom == kTo) return bytes;
  return vec_rl(bytes, Bytes16((kTo - kFrom) % 8));
}

template <size_t kWhich>
U8 Nibble(U8 bytes) {
  return kWhich == 0 ? LowNibbles(bytes) : HighNibbles(bytes);
}

// The kWhich-th pair of bits of each byte.
template <size_t kWhich>
U8 BitPair(U8 bytes) {
  if constexpr (kWhich == 3) return vec_sr(bytes, Bytes16(6));
  const U8 table = kWhich == 1 ? vec_sr(Identity(), Bytes16(2)) : vec_and(Identity(), Bytes16(3));
  return LookUpNibbles(table, kWhich == 2 ? HighNibbles(bytes) : bytes);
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
    constexpr uint8_t k = 16 + kByte;
    const U8 drop = {0, 1, k, 3, 0, 1, k + 4, 3, 0, 1, k + 8, 3, 0, 1, k + 12, 3};
    return vec_madd(As<F32>(vec_perm(As<U8>(Floats(0x1p15F)), words, drop)), scale_, cancel_);
  }

 private:
  F32 scale_;
  F32 cancel_;
};

// levels[r][half] = level(load), where load(field) gives that half of row r's 32 bytes at `field`.
template <Form kForm, class Level>
void FillLevels(Panel<kForm>& panel, Rows rows, Level level) {
  const Loader loader(rows.at());
  rows.Forget();
  Unroll<4>([&](size_t r) {
    Unroll<2>([&](size_t half) {
      panel.levels[r][half] =
          level([&](size_t field) { return rows.Load(loader, r, field + 16 * half); });
    });
  });
}

// Q4_K and Q5_K.
template <class L>
struct NibblesK : L {
  static constexpr Form kForm = {.has_min = true};

  static void Unpack(const Rows& rows, auto emit) {
    // Words 1 and 2 hold the first four scales and minimums, and the top bits of the last four.
    U8 words[4];
    rows.LoadWords(0, words);
    const auto last_four = [](U8 nibbles, U8 tops) {
      return Blend(nibbles, MoveBits<6, 4>(tops), Bytes16(0x30));
    };
    const U8 scales[2] = {vec_and(words[1], Bytes16(63)),
                          last_four(LowNibbles(words[3]), words[1])};
    const U8 mins[2] = {vec_and(words[2], Bytes16(63)), last_four(HighNibbles(words[3]), words[2])};
    const Subscaler scale(rows.Halves(L::kScale));
    const Subscaler min(vec_xor(rows.NextHalves(L::kScale), Floats(-0.0F)));

    F32 subscales[8];
    F32 submins[8];
    Unroll<8>([&](auto j) {
      subscales[j] = scale.Apply<j % 4>(scales[j / 4]);
      submins[j] = min.Apply<j % 4>(mins[j / 4]);
    });

    // Each 32 bytes hold two panels. Unrolled further, this would not fit in the registers.
    const Loader loader(rows.at());
    Rows quants = rows;
    quants.Advance(L::kQuants);
    U8 turn = Bytes16(4);  // Brings this panel's fifth bits to bit 4.
#pragma GCC unroll 1
    for (size_t j = 0; j < 8; j += 2, quants.Advance(32)) {
      Unroll<2>([&](auto which) {
        Panel<kForm> panel;
        Unroll<8>([&](size_t i) {
          const size_t r = i / 2, half = i % 2;
          U8& levels = panel.levels[r][half] = Nibble<which>(quants.Load(loader, r, 16 * half));
          if constexpr (requires { L::kHigh; }) {
            levels = Blend(levels, vec_rl(rows.Load(loader, r, L::kHigh + 16 * half), turn),
                           Bytes16(16));
          }
        });
        turn = vec_sub(turn, Bytes16(1));
        panel.scale[0] = subscales[j + which];
        panel.min[0] = submins[j + which];
        emit(panel);
      });
    }
  }
};

struct Iq4Xs : layout::Iq4Xs {
  static constexpr Form kForm = Iq4Nl::kForm;

  static void Unpack(const Rows& rows, auto emit) {
    U8 words[4];
    rows.LoadWords(0, words);
    // Each byte of high bits is copied next to the two bytes of low bits that it belongs to.
    const U8 spread = {3, 3, 2, 2, 7, 7, 6, 6, 11, 11, 10, 10, 15, 15, 14, 14};
    const U8 high = vec_perm(words[0], words[0], vec_xor(spread, Bytes16(rows.swapped() ? 1 : 0)));
    const U8 subscales[2] = {
        Blend(LowNibbles(words[1]), vec_rl(high, As<U8>(Halfwords(0x0400))), Bytes16(0x30)),
        Blend(HighNibbles(words[1]), vec_rl(high, As<U8>(Halfwords(0x0206))), Bytes16(0x30))};
    const Subscaler scale(rows.Halves(kScale), 32);
    Unroll<8>([&](auto j) {
      Panel<kForm> panel = Iq4Nl::Levels(rows, kQuants + 16 * j);
      panel.scale[0] = scale.Apply<j / 2>(subscales[j % 2]);
      emit(panel);
    });
  }
};

// Gives both halves of panel kPanel their scales, from sixteen bytes that lie four to a word.
template <size_t kPanel>
void ScaleHalves(const Subscaler& scale, U8 word, F32 (&halves)[2]) {
  halves[0] = scale.Apply<kPanel % 2 * 2>(word);
  halves[1] = scale.Apply<kPanel % 2 * 2 + 1>(word);
}

struct Q6K : layout::Q6K {
  static constexpr Form kForm = {.zero = 32, .parts = 2};

  static void Unpack(const Rows& rows, auto emit) {
    U8 subscales[4];
    rows.LoadWords(kSubscales, subscales);
    const Subscaler scale(rows.Halves(kScale), 128);
    Unroll<8>([&](auto j) {
      Panel<kForm> panel;
      FillLevels(panel, rows, [&](auto load) {
        return Blend(Nibble<j / 2 % 2>(load(kQuants + j / 4 * 64 + j % 2 * 32)),
                     MoveBits<j % 4 * 2, 4>(load(kHigh + j / 4 * 32)), Bytes16(0x30));
      });
      ScaleHalves<j>(scale, ToUnsigned(subscales[j / 2]), panel.scale);
      emit(panel);
    });
  }
};

struct Q3K : layout::Q3K {
  static constexpr Form kForm = {.zero = 4, .parts = 2};

  static void Unpack(const Rows& rows, auto emit) {
    // The scales' twelve bytes are words 1 to 3 here, since the block ends too soon after them.
    U8 words[4];
    rows.LoadWords(kSubscales - 4, words);
    const Subscaler scale(rows.Halves(kScale), 32);
    Unroll<8>([&](auto j) {
      Panel<kForm> panel;
      FillLevels(panel, rows, [&](auto load) {
        return Blend(BitPair<j % 4>(load(kQuants + j / 4 * 32)), MoveBits<j, 2>(load(kHigh)),
                     Bytes16(4));
      });
      const U8 subscales = Blend(Nibble<j / 4>(words[1 + j / 2 % 2]),
                                 MoveBits<j / 2 * 2, 4>(words[3]), Bytes16(0x30));
      ScaleHalves<j>(scale, subscales, panel.scale);
      emit(panel);
    });
  }
};

struct Q2K : layout::Q2K {
  static constexpr Form kForm = {.has_min = true, .parts = 2};

  static void Unpack(const Rows& rows, auto emit) {
    U8 both[4];
    rows.LoadWords(kSubscales, both);
    const Subscaler scale(rows.Halves(kScale));
    const Subscaler min(vec_xor(rows.NextHalves(kScale), Floats(-0.0F)));
    Unroll<8>([&](auto j) {
      Panel<kForm> panel;
      FillLevels(panel, rows,
                 [&](auto load) { return BitPair<j % 4>(load(kQuants + j / 4 * 32)); });
      ScaleHalves<j>(scale, LowNibbles(both[j / 2]), panel.scale);
      ScaleHalves<j>(min, HighNibbles(both[j / 2]), panel.min);
      emit(panel);
    });
  }
};

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_K_PANELS_H_
