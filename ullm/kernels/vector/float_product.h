// F32, F16 and BF16 weights times float activations.
#ifndef ULLM_KERNELS_VECTOR_FLOAT_PRODUCT_H_
#define ULLM_KERNELS_VECTOR_FLOAT_PRODUCT_H_

#include "ullm/kernels/vector/drive.h"

namespace ullm {
namespace {

// Each type's Widen turns vectors of its numbers, in the CPU's order, into sixteen floats.

struct Float32 {
  static constexpr size_t kBytes = 4;
  static void Widen(const U8* numbers, F32* floats) {
    for (size_t i = 0; i < 4; ++i) floats[i] = As<F32>(numbers[i]);
  }
};

struct BrainFloat16 {
  static constexpr size_t kBytes = 2;
  static void Widen(const U8* numbers, F32* floats) {
    for (size_t i = 0; i < 2; ++i) {
      floats[2 * i] = As<F32>(vec_mergeh(As<U16>(numbers[i]), U16{}));
      floats[2 * i + 1] = As<F32>(vec_mergel(As<U16>(numbers[i]), U16{}));
    }
  }
};

// Exact widening costs more than the multiply, so it is kept for the rare sixteen numbers among
// which there is a subnormal, an infinity or a NaN.
struct Float16 {
  static constexpr size_t kBytes = 2;
  static void Widen(const U8* numbers, F32* floats) {
    BrainFloat16::Widen(numbers, floats);
    for (size_t i = 0; i < 4; ++i) floats[i] = WidenHalves(As<U32>(floats[i]));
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
  static void LoadStep(const RunLoader& loader, const std::byte* const (&rows)[4], Use use) {
    Unroll<kStepValues / 16>([&](size_t run) {
      Unroll<4>([&](size_t r) {
        U8 numbers[Type::kBytes];
        F32 floats[4];
        loader.Load(rows[r] + 16 * run * Type::kBytes, numbers);
        Type::Widen(numbers, floats);
        for (size_t i = 0; i < 4; ++i) use(r, 4 * run + i, floats[i]);
      });
    });
  }

  template <class Use>
  static void LoadStep(const RunLoader& loader, const Rows& rows, size_t offset, Use use) {
    LoadStep(loader,
             {rows.At(0, offset), rows.At(1, offset), rows.At(2, offset), rows.At(3, offset)}, use);
  }

  // The ragged end of the rows, as a whole step padded with zeros.
  struct Tail {
    F32 floats[4][kStepValues / 4];

    [[gnu::flatten, gnu::noinline]] Tail(const Rows rows, size_t offset, size_t bytes) {
      alignas(16) std::byte copies[4][kStepBytes] = {};
      for (size_t r = 0; r < 4; ++r) __builtin_memcpy(copies[r], rows.At(r, offset), bytes);
      LoadStep(RunLoader(copies[0], NativeOrder<Type::kBytes>(rows.swapped())),
               {copies[0], copies[1], copies[2], copies[3]},
               [&](size_t r, size_t i, F32 four) { floats[r][i] = four; });
    }
  };

  static F32 Dot(const Rows& rows, size_t columns, const std::byte* token, size_t cache_line) {
    const auto* input = reinterpret_cast<const F32*>(token);
    const RunLoader loader(rows.At(0, 0), NativeOrder<Type::kBytes>(rows.swapped()));
    const size_t whole = columns / kStepValues * kStepBytes;
    F32 sums[4][2] = {};
    const auto add = [&](size_t r, size_t i, F32 weights) {
      sums[r][i % 2] = vec_madd(weights, input[i], sums[r][i % 2]);
    };
    Stream<kStepBytes>(rows, whole, cache_line, [&](size_t offset) {
      LoadStep(loader, rows, offset, add);
      input += kStepValues / 4;
    });
    if (whole < RowBytes(columns)) {
      const Tail tail(rows, whole, RowBytes(columns) - whole);
      Unroll<kStepValues>([&](size_t k) { add(k % 4, k / 4, tail.floats[k % 4][k / 4]); });
    }
    F32 lanes[4];
    for (size_t r = 0; r < 4; ++r) lanes[r] = vec_add(sums[r][0], sums[r][1]);
    Transpose(lanes[0], lanes[1], lanes[2], lanes[3]);
    return Fold<4>(lanes, kPlus);
  }

  // Four columns, each with a lane for every row.
  struct Unpacked {
    F32 columns[4];
  };
  static constexpr size_t kUnpackedValues = 4;

  static void Unpack(const Rows& rows, size_t first, size_t count, Unpacked (*out)[kTileQuads],
                     size_t quad) {
    const auto turn = [&](const F32(&floats)[4][kStepValues / 4]) {
      for (size_t i = 0; i < kStepValues / 4; ++i) {
        Unpacked piece = {{floats[0][i], floats[1][i], floats[2][i], floats[3][i]}};
        Transpose(piece.columns[0], piece.columns[1], piece.columns[2], piece.columns[3]);
        (*out++)[quad] = piece;
      }
    };
    const RunLoader loader(rows.At(0, 0), NativeOrder<Type::kBytes>(rows.swapped()));
    const size_t end = RowBytes(first + count);
    size_t offset = RowBytes(first);
    for (; offset + kStepBytes <= end; offset += kStepBytes) {
      F32 floats[4][kStepValues / 4];
      LoadStep(loader, rows, offset, [&](size_t r, size_t i, F32 four) { floats[r][i] = four; });
      turn(floats);
    }
    if (offset < end) turn(Tail(rows, offset, end - offset).floats);
  }

  template <size_t kTokens>
  static void MultiplyTile(const Unpacked (&pieces)[kTileQuads],
                           const std::byte* const (&tokens)[kTokens], size_t index,
                           F32 (&sums)[kTokens][kTileQuads]) {
    Unroll<4>([&](auto column) {
      ForEachCell<kTokens>([&](size_t t, size_t quad) {
        const F32 input =
            vec_splat(reinterpret_cast<const F32*>(tokens[t])[index], decltype(column)::value);
        sums[t][quad] = vec_madd(pieces[quad].columns[column], input, sums[t][quad]);
      });
    });
  }
};

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_FLOAT_PRODUCT_H_
