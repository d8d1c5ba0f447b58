// The loops around every matrix product. A product's Arithmetic supplies the insides:
//
//   RowBytes(columns)
//   Dot(rows, columns, token, cache_line)   four rows times one token
//   Unpack(rows, columns, out, quad)        four rows, into Unpacked pieces
//   MultiplyTile(pieces, tokens, i, sums)   piece i of sixteen rows, times a few tokens
#ifndef ULLM_KERNELS_VECTOR_DRIVE_H_
#define ULLM_KERNELS_VECTOR_DRIVE_H_

#include "ullm/kernels/vector/rows.h"

namespace ullm {
namespace {

// A tile is four neighbouring Rows, so sixteen rows in all.
constexpr size_t kTileQuads = 4;

template <size_t kTokens, class Body>
void ForEachCell(const Body& body) {
  Unroll<kTileQuads>(
      [&](size_t quad) { Unroll<kTokens>([&](size_t token) { body(token, quad); }); });
}

// `member` of the first of a tile's pieces, as it stands in piece `quad`.
template <class Piece, class Vector>
Vector OfQuad(const Vector& member, size_t quad) {
  return As<Vector>(Loader::LoadPlain(&member, quad * sizeof(Piece)));
}

// Calls step() `count` times while `rows` moves along, with the cache filled ahead of it.
template <size_t kStepBytes, class Step>
void Stream(Rows& rows, size_t count, size_t cache_line, const Step& step) {
  // Four streams, this far ahead, cover a G5's 135 ns of latency at its full bandwidth and more.
  constexpr size_t kAhead = 256;
  for (; count > 0; --count, rows.Advance(kStepBytes)) {
    for (size_t line = 0; line < kStepBytes; line += kLongLine) rows.Prefetch(kAhead + line);
    if (kStepBytes >= 2 * kShortLine && cache_line < kLongLine) {
      for (size_t line = kShortLine; line < kStepBytes; line += kShortLine) {
        if (line % kLongLine != 0) rows.Prefetch(kAhead + line);
      }
    }
    step();
  }
}

// A lane's store goes to the word that its address selects, so each lane is first copied to all.
inline void Scatter(F32 lanes, float* out, size_t spacing) {
  Unroll<4>([&](auto r) { vec_ste(Splat<r>(lanes), 0, out + r * spacing); });
}

// Rows `first` to `end`, with their companions `spacing` apart, for one token.
template <class Arithmetic>
[[gnu::flatten, gnu::noinline]] void MultiplyToken(const Product& product, size_t token,
                                                   size_t first, size_t end, size_t spacing) {
  const Matrix matrix = *product.matrix;
  const size_t row_bytes = Arithmetic::RowBytes(matrix.columns);
  const size_t cache_line = product.cache_line;
  const std::byte* input = product.input + token * product.input_stride;
  float* output = product.output + token * product.output_stride;
  for (size_t row = first; row < end; ++row) {
    const Rows rows(matrix, matrix.data + row * row_bytes, spacing * row_bytes);
    Scatter(Arithmetic::Dot(rows, matrix.columns, input, cache_line), output + row, spacing);
  }
}

// Sixteen rows by as many columns as fit in the scratch space, unpacked once for all the tokens.
template <class Arithmetic>
struct Slab {
  using Pieces = typename Arithmetic::Unpacked[kTileQuads];
  static constexpr size_t kPieceValues = Arithmetic::kUnpackedValues;
  static constexpr size_t kMostColumns = kUnpackedBytes / sizeof(Pieces) * kPieceValues / 256 * 256;

  const Product& product;
  size_t row;
  size_t spacing;
  size_t first_column;
  size_t columns;

  Pieces* pieces() const { return reinterpret_cast<Pieces*>(product.scratch); }

  [[gnu::flatten, gnu::noinline]] void Unpack() const {
    const Matrix matrix = *product.matrix;
    const size_t row_bytes = Arithmetic::RowBytes(matrix.columns);
    // What is fetched now is the next slab, which has all of this one's arithmetic to arrive in.
    const bool last = first_column + columns == matrix.columns;
    const size_t skipped = Arithmetic::RowBytes(first_column);
    const size_t next = last ? kTileQuads * row_bytes - skipped : Arithmetic::RowBytes(columns);
    const size_t next_end = next + Arithmetic::RowBytes(Min(kMostColumns, matrix.columns));
    for (size_t quad = 0; quad < kTileQuads; ++quad) {
      const Rows rows(matrix, matrix.data + (row + quad) * row_bytes + skipped,
                      spacing * row_bytes);
      for (size_t at = next; at < next_end; at += product.cache_line) rows.Prefetch(at);
      Arithmetic::Unpack(rows, columns, pieces(), quad);
    }
  }

  // Multiplies kTokens at a time from `token` on, and returns the first token left over.
  template <size_t kTokens>
  [[gnu::flatten, gnu::noinline]] size_t Multiply(size_t token) const {
    const Product p = product;
    const Slab slab = *this;
    const size_t first = first_column / kPieceValues;
    const size_t count = (columns + kPieceValues - 1) / kPieceValues;
    for (; token + kTokens <= p.tokens; token += kTokens) {
      // Turned, a token's four sums are four runs of neighbouring outputs.
      const auto output = [&](size_t t, size_t r) -> F32& {
        return *Vectors(p.output + (token + t) * p.output_stride + slab.row + r * slab.spacing);
      };
      const std::byte* inputs[kTokens];
      for (size_t t = 0; t < kTokens; ++t) inputs[t] = p.input + (token + t) * p.input_stride;
      F32 sums[kTokens][kTileQuads] = {};
      if (first != 0) {
        ForEachCell<kTokens>([&](size_t t, size_t r) { sums[t][r] = output(t, r); });
        for (auto& s : sums) Transpose(s[0], s[1], s[2], s[3]);
      }
      for (size_t i = 0; i < count; ++i) {
        Arithmetic::MultiplyTile(reinterpret_cast<const Pieces*>(p.scratch)[i], inputs, first + i,
                                 sums);
      }
      for (auto& s : sums) Transpose(s[0], s[1], s[2], s[3]);
      ForEachCell<kTokens>([&](size_t t, size_t r) { output(t, r) = sums[t][r]; });
    }
    return token;
  }
};

template <class Arithmetic>
void MultiplyBatch(const Product& product, size_t first, size_t spacing) {
  constexpr size_t kMostColumns = Slab<Arithmetic>::kMostColumns;
  const size_t columns = product.matrix->columns;
  for (size_t row = first; row < first + spacing; row += kTileQuads) {
    for (size_t column = 0; column < columns; column += kMostColumns) {
      const Slab<Arithmetic> slab = {product, row, spacing, column,
                                     Min(kMostColumns, columns - column)};
      slab.Unpack();
      const size_t done = slab.template Multiply<Arithmetic::kTileTokens>(0);
      if (done < product.tokens) slab.template Multiply<1>(done);
    }
  }
}

// Whole groups of rows are cut into quarters, and read one row from each at a time.
template <class Arithmetic>
void Drive(const Product& product) {
  constexpr size_t kFewestForABatch = 3;  // Below this, unpacking costs more than it saves.
  const auto token_by_token = [&](size_t first, size_t end, size_t spacing) {
    for (size_t token = 0; token < product.tokens; ++token) {
      MultiplyToken<Arithmetic>(product, token, first, end, spacing);
    }
  };
  size_t row = product.first_row;
  while (product.end_row - row >= kRowGroup) {
    // An odd number of groups. With a round one, all four streams would fall in the same set of a
    // G5's 2-way L1 cache, and evict each other at every step.
    const size_t groups = ((product.end_row - row) / kRowGroup - 1) | 1;
    const size_t spacing = groups * kRowGroup / 4;
    if (product.tokens >= kFewestForABatch) {
      MultiplyBatch<Arithmetic>(product, row, spacing);
    } else {
      token_by_token(row, row + spacing, spacing);
    }
    row += 4 * spacing;
  }
  if (row < product.end_row) token_by_token(row, product.end_row, 0);  // Each is its own company.
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_DRIVE_H_
