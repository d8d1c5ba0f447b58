// F32, F16 and BF16 weights times float activations.
//
// A row has eight partial sums, of the columns that are equal modulo 8. One token and a batch add
// to them, and then combine them, in the same order, so both give the same bits.
#ifndef ULLM_KERNELS_VECTOR_FLOAT_PRODUCT_H_
#define ULLM_KERNELS_VECTOR_FLOAT_PRODUCT_H_

#include "ullm/kernels/vector/rows.h"

namespace ullm {
namespace {

// Each type's Widen takes a vector of numbers from each of four rows, in the CPU's order, and calls
// use(r, i, floats) with each four of them.

struct Float32 {
  static constexpr size_t kValues = 1, kBytes = 4;

  static void Widen(const Quad& numbers, auto use) {
    Unroll<4>([&](size_t r) { use(r, 0, As<F32>(numbers[r])); });
  }
};

// Joins the top and bottom halves of eight floats.
void JoinHalves(U16 tops, U16 bottoms, size_t r, auto use) {
  use(r, 0, As<F32>(kBigEndian ? vec_mergeh(tops, bottoms) : vec_mergeh(bottoms, tops)));
  use(r, 1, As<F32>(kBigEndian ? vec_mergel(tops, bottoms) : vec_mergel(bottoms, tops)));
}

struct BrainFloat16 {
  static constexpr size_t kValues = 1, kBytes = 2;

  static void Widen(const Quad& numbers, auto use) {
    Unroll<4>([&](size_t r) { JoinHalves(As<U16>(numbers[r]), U16{}, r, use); });
  }
};

// Rotated right by three, a half is `fffseeee efffffff`. Its second byte is then the float's
// second, `fff` begins the float's third, and `seeee` looks up the float's first. The table has no
// entry for the two lowest and highest exponents, so sixteen halves that hold one use WidenHalves.
struct Float16 {
  static constexpr size_t kValues = 1, kBytes = 2;
  static constexpr size_t kTop = kBigEndian ? 0 : 1;  // Where a halfword's first byte lies.

  static void Widen(const Quad& numbers, auto use) {
    const U8 positive = MakeBytes([](size_t i) { return i % 15 == 0 ? 0 : 56 + i; });
    const U8 negative = MakeBytes([](size_t i) { return i % 15 == 0 ? 0 : 184 + i; });
    const U8 gather = MakeBytes([](size_t i) { return 2 * i + kTop; });
    const U8 tops[2] = {MakeBytes([](size_t i) { return i % 2 == kTop ? i / 2 : 16 + i; }),
                        MakeBytes([](size_t i) { return i % 2 == kTop ? 8 + i / 2 : 16 + i; })};
    U16 rotated[4];
    U8 firsts[2];
    Unroll<4>([&](size_t r) { rotated[r] = vec_rl(As<U16>(numbers[r]), Halfwords(13)); });
    Unroll<2>([&](size_t pair) {
      firsts[pair] = vec_perm(positive, negative,
                              As<U8>(vec_perm(rotated[2 * pair], rotated[2 * pair + 1], gather)));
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

// Four rows times one token. Two vectors for each keep the float unit's pipeline full.
struct PartialSums {
  F32 sums[4][2];

  void Add(size_t r, size_t vector, F32 weights, F32 input) {
    sums[r][vector % 2] = vec_madd(weights, input, sums[r][vector % 2]);
  }

  // Each row's sum, in that row's lane.
  F32 Totals() const {
    F32 lanes[4];
    Unroll<4>([&](size_t r) { lanes[r] = vec_add(sums[r][0], sums[r][1]); });
    Transpose(lanes[0], lanes[1], lanes[2], lanes[3]);
    return Fold<4>(lanes, kPlus);
  }
};

// Multiplies the four interleaved rows in the scratch space by kTokens tokens at a time, from
// `token` on. Returns the first token left over.
template <size_t kTokens>
[[gnu::flatten, gnu::noinline]] size_t MultiplyWidened(const Product& product, size_t row,
                                                       size_t spacing, size_t token) {
  const Product p = product;
  const size_t vectors = (p.matrix->columns + kRowGroup - 1) / kRowGroup * kRowGroup / 4;
  for (; token + kTokens <= p.tokens; token += kTokens) {
    PartialSums sums[kTokens] = {};
    const std::byte* weights = p.scratch;
    const std::byte* inputs = p.input + token * p.input_stride;
    for (size_t left = vectors; left > 0; left -= 2, weights += 128, inputs += 32) {
      Unroll<2 * kTokens>([&](size_t k) {
        const size_t i = k / kTokens, t = k % kTokens;
        const auto input = As<F32>(Loader::LoadPlain(inputs, t * p.input_stride + 16 * i));
        Unroll<4>([&](size_t r) {
          sums[t].Add(r, i, As<F32>(Loader::LoadPlain(weights, InRegister(64 * i + 16 * r))),
                      input);
        });
      });
    }
    Unroll<kTokens>([&](size_t t) {
      Scatter(sums[t].Totals(), p.output + (token + t) * p.output_stride + row, spacing);
    });
  }
  return token;
}

template <class Type>
class FloatProduct {
 public:
  static void Multiply(const Product& product) {
    ForEachRowRange(product, [&](RowRange range) {
      if (product.tokens == 1) return MultiplyToken<Type, VecDot>(product, 0, range);
      MultiplyBatch(product, range);
    });
  }

 private:
  static constexpr size_t kStepValues = 32, kStepVectors = kStepValues / 4;
  static constexpr size_t kStepBytes = kStepValues * Type::kBytes;

  // Calls use(r, i, floats) with vector i of one step of row r.
  static void LoadStep(const Loader& loader, const Rows& rows, auto use) {
    // Loads run a vector ahead of their use, or F16 would wait for them at each of its branches.
    Quad numbers[kStepBytes / 16];
    numbers[0] = rows.Load(loader, 0);
    Unroll<kStepBytes / 16>([&](size_t vector) {
      if (vector + 1 < kStepBytes / 16) numbers[vector + 1] = rows.Load(loader, 16 * (vector + 1));
      Type::Widen(numbers[vector], [&](size_t r, size_t i, F32 floats) {
        use(r, vector * 4 / Type::kBytes + i, floats);
      });
    });
  }

  static Loader LoaderFor(const Rows& rows) {
    return {rows.at(), rows.NativeOrder<Type::kBytes>()};
  }

  // The ragged end of the rows, as a whole step padded with zeros.
  struct Tail {
    F32 floats[kStepVectors][4];

    [[gnu::flatten, gnu::noinline]] Tail(Rows rows, size_t columns) {
      alignas(16) std::byte copies[4][kStepBytes] = {};
      for (size_t r = 0; r < 4; ++r) {
        __builtin_memcpy(copies[r], rows.at() + rows.step(r), columns * Type::kBytes);
      }
      rows = rows.MovedTo(copies[0], kStepBytes);
      LoadStep(LoaderFor(rows), rows, [&](size_t r, size_t i, F32 four) { floats[i][r] = four; });
    }
  };

  // Calls use(r, i, floats) as LoadStep does, and next() after each step, to the end of the rows.
  static void ReadRows(Rows rows, size_t columns, size_t cache_line, auto use, auto next) {
    const Loader loader = LoaderFor(rows);
    Stream<kStepBytes>(rows, columns / kStepValues, cache_line, [&] {
      LoadStep(loader, rows, use);
      next();
    });
    if (columns % kStepValues != 0) {
      const Tail tail(rows, columns % kStepValues);
      Unroll<kStepValues>([&](size_t k) { use(k % 4, k / 4, tail.floats[k / 4][k % 4]); });
    }
  }

  static F32 VecDot(Rows rows, size_t columns, const std::byte* token, size_t cache_line) {
    const auto* input = reinterpret_cast<const F32*>(token);
    PartialSums sums = {};
    ReadRows(
        rows, columns, cache_line,
        [&](size_t r, size_t i, F32 weights) { sums.Add(r, i, weights, input[i]); },
        [&] { input += kStepVectors; });
    return sums.Totals();
  }

  // Four rows are widened into the scratch space once, for all the tokens.
  [[gnu::flatten, gnu::noinline]] static void MultiplyBatch(const Product& product,
                                                            RowRange range) {
    const Matrix matrix = *product.matrix;
    const size_t row_bytes = matrix.columns * Type::kBytes;
    for (size_t row = range.first; row < range.end; ++row) {
      auto* out = reinterpret_cast<F32*>(product.scratch);
      ReadRows(
          Rows(matrix, matrix.data + row * row_bytes, range.spacing * row_bytes), matrix.columns,
          product.cache_line, [&](size_t r, size_t i, F32 weights) { out[4 * i + r] = weights; },
          [&] { out += 4 * kStepVectors; });
      const size_t done = MultiplyWidened<3>(product, row, range.spacing, 0);
      MultiplyWidened<1>(product, row, range.spacing, done);
    }
  }
};

template <class Type>
constexpr ProductKernels kFloats = {nullptr, FloatProduct<Type>::Multiply};

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_FLOAT_PRODUCT_H_
