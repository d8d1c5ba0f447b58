// Quantised weights times 8-bit activations.
//
// A group's dot product is an exact integer. One token and a batch both add the groups to a row's
// sum in the order that Unpack emits them, through Accumulate, so both give the same bits.
#ifndef ULLM_KERNELS_VECTOR_INTEGER_PRODUCT_H_
#define ULLM_KERNELS_VECTOR_INTEGER_PRODUCT_H_

#include "ullm/kernels/vector/blocks.h"
#include "ullm/kernels/vector/rows.h"

namespace ullm {
namespace {

// The activations that meet one panel, with all that would otherwise be worked out for each row. A
// dot product that starts from kRounderBits is already the float kRounder + dot. One multiply-add
// by `step` and `cancel` then yields dot * step, with no conversion.
template <QuantScheme kScheme>
struct InputGroup {
  I8 levels[kScheme.group / 16];
  // Lane 0: where the dot product starts, less zero_point * the sum of the levels; or if the
  // weights have a minimum, the sum of the values. Lane 2: step. Lane 3: cancel.
  U32 extras;

  I32 DotStart() const { return As<I32>(kScheme.has_min ? Words(kRounderBits) : Splat<0>(extras)); }

  F32 Scale(I32 dots) const {
    return vec_madd(As<F32>(dots), As<F32>(Splat<2>(extras)), As<F32>(Splat<3>(extras)));
  }

  // Adds a panel to four rows' sums, given dot products that began at DotStart.
  F32 Accumulate(F32 sums, I32 dots, F32 scale, F32 min) const {
    if constexpr (kScheme.has_min) {
      // Kept off the chain through `sums`, which has room for one addition a panel.
      return vec_add(sums, vec_madd(Scale(dots), scale, Times(min, As<F32>(Splat<0>(extras)))));
    }
    return vec_madd(Scale(dots), scale, sums);
  }
};

constexpr size_t kInputBlockBytes = 2 * sizeof(InputGroup<QuantScheme{.group = 16}>);

// Rounds 32 values into one group, or into two groups of 16 that lie `apart`.
template <QuantScheme kScheme>
void QuantizeBlock(const F32* values, InputGroup<kScheme>* out, size_t apart = 0) {
  U32 magnitudes[8];
  for (size_t i = 0; i < 8; ++i) magnitudes[i] = MagnitudeBits(values[i]);
  const auto peak = As<F32>(Across(Fold<8>(magnitudes, kLarger), kLarger));
  // With its last two bits clear, the step times kRounder is exact.
  const F32 step = vec_andc(Times(peak, Floats(1.0F / 127)), As<F32>(Words(3)));
  const F32 inverse = InverseStep(step);
  const auto factors = As<U32>(vec_mergeh(step, Times(step, Floats(-kRounder))));

  Unroll<kInputBlockValues / kScheme.group>([&](size_t part) {
    InputGroup<kScheme>& group = out[part * apart];
    I32 sums = {};
    Unroll<kScheme.group / 16>([&](size_t i) {
      group.levels[i] = RoundToBytes(values + 4 * (part + i), inverse);
      sums = vec_sum4s(group.levels[i], sums);
    });
    sums = Across(sums, kPlus);
    if constexpr (kScheme.has_min) {
      group.extras = Straddle(As<U32>(Times(vec_ctf(sums, 0), step)), factors);
    } else {
      const U32 offsets = vec_sl(As<U32>(sums), Words(__builtin_ctz(kScheme.zero_point)));
      group.extras = Straddle(vec_sub(Words(kRounderBits), offsets), factors);
    }
  });
}

// The groups are stored in the order in which a type's Unpack emits its panels.
template <QuantScheme kScheme>
[[gnu::flatten]] void QuantizeRow(const float* values, size_t count, std::byte* blocks) {
  auto* groups = reinterpret_cast<InputGroup<kScheme>*>(blocks);
  for (size_t i = 0; i < count / kInputBlockValues; ++i) {
    const size_t place = kScheme.group == 32 ? i : i / 4 * 8 + i % 4;
    QuantizeBlock(Vectors(values) + 8 * i, groups + place, 4);
  }
}

// Lane r of the result is `start` plus the sum of the lanes of rows[r].
template <bool kNarrow>
I32 SumEach(const I32 (&rows)[4], I32 start) {
  if constexpr (kNarrow) {
    // Narrow sums are transposed as halfwords, and then added two at a time.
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

// A panel times one token, half done. The types of 256 weights are short of registers, so they sum
// across each row's vector in the first half; the others leave that for the second.
template <class Type>
struct PanelDot {
  static constexpr QuantScheme kScheme = Type::kScheme;
  static constexpr bool kSumsEarly = Type::kValues == 256;

  I32 lanes[4];
  F32 scale;
  F32 min;
  const InputGroup<kScheme>* input;

  static PanelDot Start(const Panel<kScheme>& panel, const InputGroup<kScheme>* input) {
    PanelDot dot = {{}, panel.scale, panel.min, input};
    Unroll<kScheme.group / 16>([&](size_t i) {
      Unroll<4>([&](size_t r) {
        dot.lanes[r] = vec_msum(input->levels[i], panel.levels[i][r], dot.lanes[r]);
      });
    });
    if constexpr (kSumsEarly) dot.lanes[0] = dot.Sums();
    return dot;
  }

  I32 Sums() const { return SumEach<kScheme.narrow()>(lanes, input->DotStart()); }

  F32 AddTo(F32 sums) const {
    return input->Accumulate(sums, kSumsEarly ? lanes[0] : Sums(), scale, min);
  }
};

// Four rows times one token. A panel takes longer from load to sum than a G5 can look ahead, so
// each is finished while the next is started.
template <class Type>
F32 VecDot(Rows rows, size_t columns, const std::byte* token, size_t cache_line) {
  using Dot = PanelDot<Type>;
  const auto* input = reinterpret_cast<const InputGroup<Type::kScheme>*>(token);
  F32 sums = Floats(0);
  Dot pending = {{}, F32{}, F32{}, input};
  Stream<Type::kBytes>(rows, columns / Type::kValues, cache_line, [&] {
    Type::Unpack(
        rows, [](const Quad& quad) { return quad; },
        [&](const Panel<Type::kScheme>& panel) {
          sums = pending.AddTo(sums);
          pending = Dot::Start(panel, input++);
        });
  });
  return pending.AddTo(sums);
}

// Sixteen rows by as many columns as stay in the L1 cache, unpacked once for all the tokens. Its
// panels are transposed so that each row has a lane, and nothing is summed across a vector.
template <QuantScheme kScheme>
struct Tile {
  static constexpr size_t kQuads = 4;  // Neighbouring Rows.
  static constexpr size_t kTokens = 2;
  using Input = InputGroup<kScheme>;
  using Panels = Panel<kScheme>[kQuads];
  static constexpr size_t kMostColumns =
      kUnpackedBytes / sizeof(Panels) * kScheme.group / 256 * 256;

  const Product& product;
  size_t row;
  size_t spacing;
  size_t first_column;
  size_t columns;

  // The next sixteen rows are prefetched evenly over all of these rows' arithmetic.
  Rows next;
  size_t prefetch_step;

  template <class Type>
  [[gnu::flatten, gnu::noinline]] void Unpack() const {
    const Matrix matrix = *product.matrix;
    const size_t row_bytes = matrix.columns / Type::kValues * Type::kBytes;
    const std::byte* at =
        matrix.data + row * row_bytes + first_column / Type::kValues * Type::kBytes;
    const size_t stride = spacing * row_bytes;
    const size_t blocks = columns / Type::kValues;
    auto* const panels = reinterpret_cast<Panel<kScheme>*>(product.scratch);
    for (size_t quad = 0; quad < kQuads; ++quad, at += row_bytes) {
      Rows rows(matrix, at, stride);
      Panel<kScheme>* out = panels + quad;
      for (size_t left = blocks; left > 0; --left, rows.Advance(Type::kBytes)) {
        Type::Unpack(rows, Transposed, [&](const Panel<kScheme>& panel) {
          Unroll<kScheme.group / 4>(
              [&](size_t i) { out->levels[i / 4].vectors[i % 4] = panel.levels[i / 4][i % 4]; });
          out->scale = panel.scale;
          if constexpr (kScheme.has_min) out->min = panel.min;
          out += kQuads;
        });
      }
    }
  }

  // Multiplies kCount tokens at a time from `token` on, and returns the first token left over.
  template <size_t kCount>
  [[gnu::flatten, gnu::noinline]] size_t Multiply(size_t token) {
    const Product p = product;
    // A copy stays in registers, where stores to the outputs cannot alias it.
    Tile tile = {product, row, spacing, first_column, columns, next, prefetch_step};
    for (; token + kCount <= p.tokens; token += kCount) {
      // Transposed, a token's four sums are four vectors of neighbouring outputs.
      const auto output = [&](size_t t, size_t r) -> F32& {
        return *Vectors(p.output + (token + t) * p.output_stride + tile.row + r * tile.spacing);
      };
      F32 sums[kCount][kQuads] = {};
      if (tile.first_column != 0) {
        ForEachCell<kCount>([&](size_t t, size_t r) { sums[t][r] = output(t, r); });
        for (auto& s : sums) Transpose(s[0], s[1], s[2], s[3]);
      }
      const Input* inputs[kCount];
      for (size_t t = 0; t < kCount; ++t) {
        inputs[t] = reinterpret_cast<const Input*>(p.input + (token + t) * p.input_stride) +
                    tile.first_column / kScheme.group;
      }
      for (size_t i = 0; i < tile.columns / kScheme.group; ++i) {
        tile.Prefetch(p.cache_line);
        AddPanels(reinterpret_cast<const Panels*>(p.scratch)[i], inputs, i, sums);
      }
      for (auto& s : sums) Transpose(s[0], s[1], s[2], s[3]);
      ForEachCell<kCount>([&](size_t t, size_t r) { output(t, r) = sums[t][r]; });
    }
    next = tile.next;
    return token;
  }

 private:
  template <size_t kCount>
  static void ForEachCell(auto body) {
    Unroll<kQuads>([&](size_t quad) { Unroll<kCount>([&](size_t token) { body(token, quad); }); });
  }

  void Prefetch(size_t cache_line) {
    if constexpr (!kNeedsPrefetch) return;
    next.Prefetch(0);
    for (size_t line = cache_line; line < prefetch_step; line += cache_line) [[unlikely]] {
        next.Prefetch(line);
      }
    next.Advance(prefetch_step);
  }

  // `member` of the first panel, as it stands in panel `quad`.
  template <class Vector>
  static Vector OfQuad(const Vector& member, size_t quad) {
    return As<Vector>(Loader::LoadPlain(&member, InRegister(quad * sizeof(Panel<kScheme>))));
  }

  template <size_t kCount>
  static void AddPanels(const Panels& panels, const Input* const (&inputs)[kCount], size_t i,
                        F32 (&sums)[kCount][kQuads]) {
    I32 dots[kCount][kQuads];
    ForEachCell<kCount>([&](size_t t, size_t quad) { dots[t][quad] = inputs[t][i].DotStart(); });
    Unroll<kScheme.group / 4>([&](auto word) {
      ForEachCell<kCount>([&](size_t t, size_t quad) {
        const auto four = As<I8>(Splat<word % 4>(As<I32>(inputs[t][i].levels[word / 4])));
        const U8 levels = OfQuad(panels[0].levels[word / 4].vectors[word % 4], quad);
        dots[t][quad] = vec_msum(four, levels, dots[t][quad]);
      });
    });
    ForEachCell<kCount>([&](size_t t, size_t quad) {
      const F32 min = kScheme.has_min ? OfQuad(panels[0].min, quad) : F32{};
      sums[t][quad] =
          inputs[t][i].Accumulate(sums[t][quad], dots[t][quad], OfQuad(panels[0].scale, quad), min);
    });
  }
};

template <class Type>
void MultiplyBatch(const Product& product, RowRange range) {
  using Tile = Tile<Type::kScheme>;
  const Matrix& matrix = *product.matrix;
  const size_t row_bytes = matrix.columns / Type::kValues * Type::kBytes;
  const size_t steps =
      matrix.columns / Type::kScheme.group * ((product.tokens + Tile::kTokens - 1) / Tile::kTokens);
  const size_t prefetch_step = (Tile::kQuads * row_bytes + steps - 1) / steps;
  // A few tokens wait for memory. Narrow tiles then take turns with it often enough to keep it
  // busy.
  const size_t width = product.tokens <= 3 && matrix.columns > Tile::kMostColumns
                           ? Min(512, Tile::kMostColumns)
                           : Tile::kMostColumns;
  for (size_t row = range.first; row < range.end; row += Tile::kQuads) {
    const Rows next(matrix, matrix.data + (row + Tile::kQuads) * row_bytes,
                    range.spacing * row_bytes);
    Tile tile = {product, row, range.spacing, 0, 0, next, prefetch_step};
    for (; tile.first_column < matrix.columns; tile.first_column += width) {
      tile.columns = Min(width, matrix.columns - tile.first_column);
      tile.template Unpack<Type>();
      const size_t done = tile.template Multiply<Tile::kTokens>(0);
      if (done < product.tokens) tile.template Multiply<1>(done);
    }
  }
}

template <class Type>
void MultiplyQuantized(const Product& product) {
  ForEachRowRange(product, [&](RowRange range) {
    if (product.tokens > 1 && range.spacing > 0) return MultiplyBatch<Type>(product, range);
    for (size_t token = 0; token < product.tokens; ++token) {
      MultiplyToken<Type, VecDot<Type>>(product, token, range);
    }
  });
}

template <class Type>
constexpr ProductKernels kQuantized = {QuantizeRow<Type::kScheme>, MultiplyQuantized<Type>};

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_INTEGER_PRODUCT_H_
