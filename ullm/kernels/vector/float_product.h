// F32, F16 and BF16 weights times float activations.
#ifndef ULLM_KERNELS_VECTOR_FLOAT_PRODUCT_H_
#define ULLM_KERNELS_VECTOR_FLOAT_PRODUCT_H_

#include "ullm/kernels/vector/drive.h"

namespace ullm {
namespace {

// Each type's Widen takes a vector of numbers from each of four rows, in the CPU's order, and calls
// use(r, i, floats) with each four of them.

struct Float32 {
  static constexpr size_t kBytes = 4;

  static void Widen(const U8 (&numbers)[4], auto use) {
    Unroll<4>([&](size_t r) { use(r, 0, As<F32>(numbers[r])); });
  }
};

// Joins the top and bottom halves of eight floats.
void JoinHalves(U16 tops, U16 bottoms, size_t r, auto use) {
  use(r, 0, As<F32>(vec_mergeh(tops, bottoms)));
  use(r, 1, As<F32>(vec_mergel(tops, bottoms)));
}

struct BrainFloat16 {
  static constexpr size_t kBytes = 2;

  static void Widen(const U8 (&numbers)[4], auto use) {
    Unroll<4>([&](size_t r) { JoinHalves(As<U16>(numbers[r]), U16{}, r, use); });
  }
};

// Rotated right by three, a half is `fffseeee efffffff`. Its second byte is then the float's
// second, `fff` begins the float's third, and `seeee` looks up the float's first. The table has no
// answer for the two lowest and highest exponents, so the rare sixteen that hold one take the long
// way.
struct Float16 {
  static constexpr size_t kBytes = 2;

  static void Widen(const U8 (&numbers)[4], auto use) {
    const U8 positive = {0, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 0};
    const U8 negative = {0,   185, 186, 187, 188, 189, 190, 191,
                         192, 193, 194, 195, 196, 197, 198, 0};
    const U8 evens = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    const U8 tops[2] = {{0, 17, 1, 19, 2, 21, 3, 23, 4, 25, 5, 27, 6, 29, 7, 31},
                        {8, 17, 9, 19, 10, 21, 11, 23, 12, 25, 13, 27, 14, 29, 15, 31}};
    U16 rotated[4];
    U8 firsts[2];
    Unroll<4>([&](size_t r) { rotated[r] = vec_rl(As<U16>(numbers[r]), Halfwords(13)); });
    Unroll<2>([&](size_t pair) {
      firsts[pair] = vec_perm(positive, negative,
                              As<U8>(vec_perm(rotated[2 * pair], rotated[2 * pair + 1], evens)));
    });
    // Keeps the compiler from putting off the second pair's look-up until the first is done.
    asm volatile("" : "+v"(firsts[0]), "+v"(firsts[1]));
    Unroll<2>([&](size_t pair) {
      if (vec_all_ne(firsts[pair], Bytes16(0))) [[likely]] {
        Unroll<2>([&](size_t i) {
          const size_t r = 2 * pair + i;
          JoinHalves(vec_perm(As<U16>(firsts[pair]), rotated[r], tops[i]),
                     vec_and(rotated[r], Halfwords(0xe000)), r, use);
        });
      } else {
        Unroll<2>([&](size_t i) {
          JoinHalves(
              vec_rl(rotated[2 * pair + i], Halfwords(3)), U16{}, 2 * pair + i,
              [&](size_t r, size_t k, F32 words) { use(r, k, WidenHalves(As<U32>(words))); });
        });
      }
    });
  }
};

// The arithmetic of one float type, in the shape that drive.h asks for.
template <class Type>
struct FloatProduct {
  static constexpr size_t kStepValues = 32;
  static constexpr size_t kStepBytes = kStepValues * Type::kBytes;
  static constexpr size_t kTileTokens = 4;

  static size_t RowBytes(size_t columns) { return columns * Type::kBytes; }

  // Calls use(r, i, floats) with vector i of one step of row r.
  template <class Use>
  static void LoadStep(const Loader& loader, const Rows& rows, Use use) {
    // Loads run a vector ahead of their use, or F16 would wait for them at each of its branches.
    U8 numbers[kStepBytes / 16][4];
    const auto load = [&](size_t vector) {
      Unroll<4>([&](size_t r) { numbers[vector][r] = rows.Load(loader, r, 16 * vector); });
    };
    load(0);
    Unroll<kStepBytes / 16>([&](size_t vector) {
      if (vector + 1 < kStepBytes / 16) load(vector + 1);
      Type::Widen(numbers[vector], [&](size_t r, size_t i, F32 floats) {
        use(r, vector * 4 / Type::kBytes + i, floats);
      });
    });
  }

  static Loader LoaderFor(const Rows& rows) {
    return {rows.at(), NativeOrder<Type::kBytes>(rows.swapped())};
  }

  // The ragged end of the rows, as a whole step padded with zeros.
  struct Tail {
    F32 floats[4][kStepValues / 4];

    [[gnu::flatten, gnu::noinline]] Tail(Rows rows, size_t columns) {
      alignas(16) std::byte copies[4][kStepBytes] = {};
      for (size_t r = 0; r < 4; ++r) {
        __builtin_memcpy(copies[r], rows.at() + rows.step(r), RowBytes(columns));
      }
      rows.MoveTo(copies[0], kStepBytes);
      LoadStep(LoaderFor(rows), rows, [&](size_t r, size_t i, F32 four) { floats[r][i] = four; });
    }
  };

  static F32 Dot(Rows rows, size_t columns, const std::byte* token, size_t cache_line) {
    const auto* input = reinterpret_cast<const F32*>(token);
    const Loader loader = LoaderFor(rows);
    F32 sums[4][2] = {};
    const auto add = [&](size_t r, size_t i, F32 weights) {
      sums[r][i % 2] = vec_madd(weights, input[i], sums[r][i % 2]);
    };
    Stream<kStepBytes>(rows, columns / kStepValues, cache_line, [&] {
      LoadStep(loader, rows, add);
      input += kStepValues / 4;
    });
    if (columns % kStepValues != 0) {
      const Tail tail(rows, columns % kStepValues);
      Unroll<kStepValues>([&](size_t k) { add(k % 4, k / 4, tail.floats[k % 4][k / 4]); });
    }
    F32 lanes[4];
    Unroll<4>([&](size_t r) { lanes[r] = vec_add(sums[r][0], sums[r][1]); });
    Transpose(lanes[0], lanes[1], lanes[2], lanes[3]);
    return Fold<4>(lanes, kPlus);
  }

  // Four columns, each with a lane for every row.
  struct Unpacked {
    F32 columns[4];
  };
  static constexpr size_t kUnpackedValues = 4;

  static void Unpack(Rows rows, size_t columns, Unpacked (*out)[kTileQuads], size_t quad) {
    const auto turn = [&](const F32(&floats)[4][kStepValues / 4]) {
      Unroll<kStepValues / 4>([&](size_t i) {
        Unpacked piece = {{floats[0][i], floats[1][i], floats[2][i], floats[3][i]}};
        Transpose(piece.columns[0], piece.columns[1], piece.columns[2], piece.columns[3]);
        (*out++)[quad] = piece;
      });
    };
    const Loader loader = LoaderFor(rows);
    for (; columns >= kStepValues; columns -= kStepValues, rows.Advance(kStepBytes)) {
      F32 floats[4][kStepValues / 4];
      LoadStep(loader, rows, [&](size_t r, size_t i, F32 four) { floats[r][i] = four; });
      turn(floats);
    }
    if (columns > 0) turn(Tail(rows, columns).floats);
  }

  template <size_t kTokens>
  static void MultiplyTile(const Unpacked (&pieces)[kTileQuads],
                           const std::byte* const (&tokens)[kTokens], size_t index,
                           F32 (&sums)[kTokens][kTileQuads]) {
    Unroll<4>([&](auto column) {
      ForEachCell<kTokens>([&](size_t t, size_t quad) {
        const F32 input = Splat<column>(reinterpret_cast<const F32*>(tokens[t])[index]);
        sums[t][quad] =
            vec_madd(OfQuad<Unpacked>(pieces[0].columns[column], quad), input, sums[t][quad]);
      });
    });
  }
};

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_FLOAT_PRODUCT_H_
