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
    const U8 front = {2, 3, 6, 7, 18, 19, 22, 23, 10, 11, 14, 15, 26, 27, 30, 31};
    const U8 low = {0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23};
    const auto ab = As<I16>(vec_perm(rows[0], rows[1], front));
    const auto cd = As<I16>(vec_perm(rows[2], rows[3], front));
    return vec_sum4s(vec_perm(ab, cd, low),
                     vec_sum4s(vec_perm(ab, cd, vec_add(low, Bytes16(8))), start));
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

  // One token: each row's dot product is summed across its vector, once for all four rows.
  static F32 Dot(const Rows& rows, size_t columns, const std::byte* token, size_t cache_line) {
    const auto* input = reinterpret_cast<const InputBlock*>(token);
    F32 sums = Floats(0);
    Stream<kStepBytes>(rows, RowBytes(columns), cache_line, [&](size_t offset) {
      Type::Unpack(rows, offset, [&](const Panel<kForm>& panel) {
        for (size_t part = 0; part < kForm.parts; ++part) {
          I32 lanes[4] = {};
          for (size_t r = 0; r < 4; ++r) {
            for (size_t half = part; half < part + 2 / kForm.parts; ++half) {
              lanes[r] = vec_msum(input->levels[half], panel.levels[r][half], lanes[r]);
            }
          }
          const I32 dots = SumEach<kForm.narrow()>(lanes, DotStart<kForm>(*input, part));
          sums = Accumulate<kForm>(sums, dots, panel.scale[part], panel.min[part], *input, part);
        }
        ++input;
      });
    });
    return sums;
  }

  // Many tokens: panels are turned once so that each row has a lane, and nothing is summed across.
  // Afterwards levels[k][half] holds values 4k to 4k + 3 of that half, for each row.
  using Unpacked = Panel<kForm>;
  static constexpr size_t kUnpackedValues = 32;

  static void Unpack(const Rows& rows, size_t first, size_t count, Unpacked (*out)[kTileQuads],
                     size_t quad) {
    for (size_t offset = RowBytes(first); offset < RowBytes(first + count); offset += kStepBytes) {
      Type::Unpack(rows, offset, [&](Panel<kForm> panel) {
        auto& levels = panel.levels;
        for (size_t half = 0; half < 2; ++half) {
          Transpose(levels[0][half], levels[1][half], levels[2][half], levels[3][half]);
        }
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
          const auto four =
              As<I8>(vec_splat(As<I32>(input(t).levels[half]), decltype(word)::value % 4));
          dots[t][quad] = vec_msum(four, panels[quad].levels[word % 4][half], dots[t][quad]);
        });
      });
      ForEachCell<kTokens>([&](size_t t, size_t quad) {
        const Unpacked& panel = panels[quad];
        sums[t][quad] = Accumulate<kForm>(sums[t][quad], dots[t][quad], panel.scale[part],
                                          panel.min[part], input(t), part);
      });
    });
  }
};

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_INTEGER_PRODUCT_H_
