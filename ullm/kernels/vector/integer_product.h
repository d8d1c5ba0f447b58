// Quantised weights times 8-bit activations.
#ifndef ULLM_KERNELS_VECTOR_INTEGER_PRODUCT_H_
#define ULLM_KERNELS_VECTOR_INTEGER_PRODUCT_H_

#include "ullm/kernels/vector/drive.h"
#include "ullm/kernels/vector/input.h"

namespace ullm {
namespace {

// Lane r of the result is `start` plus the sum of the lanes of rows[r].
template <bool kNarrow>
I32 SumEach(const I32 (&rows)[4], I32 start) {
  if constexpr (kNarrow) {
    // Narrow sums are turned as halfwords, and then added two at a time.
    const U8 evens = {0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27};
    const U8 odds = {4, 5, 6, 7, 12, 13, 14, 15, 20, 21, 22, 23, 28, 29, 30, 31};
    const I16 ab = vec_pack(rows[0], rows[1]);
    const I16 cd = vec_pack(rows[2], rows[3]);
    return vec_sum4s(vec_perm(ab, cd, evens), vec_sum4s(vec_perm(ab, cd, odds), start));
  } else {
    const auto fold = [](I32 a, I32 b) { return vec_add(vec_mergeh(a, b), vec_mergel(a, b)); };
    return vec_add(fold(fold(rows[0], rows[2]), fold(rows[1], rows[3])), start);
  }
}

// The arithmetic of one quantised type, in the shape that drive.h asks for.
template <class Type>
struct IntegerProduct {
  static constexpr Form kForm = Type::kForm;
  static constexpr size_t kStepValues = Type::kValues;
  static constexpr size_t kStepBytes = Type::kBytes;
  static constexpr size_t kTileTokens = 2;

  static size_t RowBytes(size_t columns) { return columns / Type::kValues * Type::kBytes; }

  // A panel times an input block, with each row's products still spread over a vector.
  struct Pending {
    I32 lanes[kForm.parts][4];
    F32 scale[kForm.parts];
    F32 min[kForm.parts];
    const InputBlock* input;
  };

  static Pending Start(const Panel<kForm>& panel, const InputBlock* input) {
    Pending pending = {};
    pending.input = input;
    Unroll<2>([&](size_t half) {
      Unroll<4>([&](size_t r) {
        I32& lanes = pending.lanes[half % kForm.parts][r];
        lanes = vec_msum(input->levels[half], panel.levels[r][half], lanes);
      });
    });
    Unroll<kForm.parts>([&](size_t part) {
      pending.scale[part] = panel.scale[part];
      if constexpr (kForm.has_min) pending.min[part] = panel.min[part];
    });
    return pending;
  }

  static F32 Finish(const Pending& pending, F32 sums) {
    const InputBlock& input = *pending.input;
    Unroll<kForm.parts>([&](size_t part) {
      const I32 dots = SumEach<kForm.narrow()>(pending.lanes[part], DotStart<kForm>(input, part));
      sums = Accumulate<kForm>(sums, dots, pending.scale[part], pending.min[part], input, part);
    });
    return sums;
  }

  // One token. A panel takes longer from load to sum than a G5 can look ahead, so each is finished
  // while the next is started.
  static F32 Dot(Rows rows, size_t columns, const std::byte* token, size_t cache_line) {
    const auto* input = reinterpret_cast<const InputBlock*>(token);
    F32 sums = Floats(0);
    Pending pending = {};
    pending.input = input;
    Stream<kStepBytes>(rows, columns / kStepValues, cache_line, [&] {
      Type::Unpack(rows, [&](const Panel<kForm>& panel) {
        sums = Finish(pending, sums);
        pending = Start(panel, input++);
      });
    });
    return Finish(pending, sums);
  }

  // Many tokens: panels are turned once so that each row has a lane, and nothing is summed across.
  // Afterwards levels[k][half] holds values 4k to 4k + 3 of that half, for each row.
  using Unpacked = Panel<kForm>;
  static constexpr size_t kUnpackedValues = 32;

  static void Unpack(Rows rows, size_t columns, Unpacked (*out)[kTileQuads], size_t quad) {
    for (; columns > 0; columns -= kStepValues, rows.Advance(kStepBytes)) {
      Type::Unpack(rows, [&](Panel<kForm> panel) {
        auto& levels = panel.levels;
        Unroll<2>([&](size_t half) {
          Transpose(levels[0][half], levels[1][half], levels[2][half], levels[3][half]);
        });
        (*out++)[quad] = panel;
      });
    }
  }

  template <size_t kTokens>
  static void MultiplyTile(const Unpacked (&panels)[kTileQuads],
                           const std::byte* const (&tokens)[kTokens], size_t index,
                           F32 (&sums)[kTokens][kTileQuads]) {
    Unroll<kForm.parts>([&](size_t part) {
      const auto input = [&](size_t t) {
        return reinterpret_cast<const InputBlock*>(tokens[t])[index];
      };
      I32 dots[kTokens][kTileQuads];
      ForEachCell<kTokens>(
          [&](size_t t, size_t quad) { dots[t][quad] = DotStart<kForm>(input(t), part); });
      Unroll<8 / kForm.parts>([&](auto word) {
        const size_t half = part + word / 4;
        ForEachCell<kTokens>([&](size_t t, size_t quad) {
          const auto four = As<I8>(Splat<word % 4>(As<I32>(input(t).levels[half])));
          dots[t][quad] = vec_msum(four, OfQuad<Unpacked>(panels[0].levels[word % 4][half], quad),
                                   dots[t][quad]);
        });
      });
      ForEachCell<kTokens>([&](size_t t, size_t quad) {
        const F32 scale = OfQuad<Unpacked>(panels[0].scale[part], quad);
        const F32 min = OfQuad<Unpacked>(panels[0].min[part], quad);
        sums[t][quad] = Accumulate<kForm>(sums[t][quad], dots[t][quad], scale, min, input(t), part);
      });
    });
  }
};

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_INTEGER_PRODUCT_H_
