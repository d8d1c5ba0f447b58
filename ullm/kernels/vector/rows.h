// Four rows of a matrix, read side by side, and the loops over them that all products share.
#ifndef ULLM_KERNELS_VECTOR_ROWS_H_
#define ULLM_KERNELS_VECTOR_ROWS_H_

#include "ullm/kernels/kernels.h"
#include "ullm/kernels/vector/types.h"

namespace ullm {
namespace {

// Sixteen bytes of each of four rows.
struct Quad {
  U8 vectors[4];

  U8 operator[](size_t i) const { return vectors[i]; }
};

Quad MakeQuad(auto vector_at) { return {{vector_at(0), vector_at(1), vector_at(2), vector_at(3)}}; }

Quad Map(auto function, const auto&... quads) {
  return MakeQuad([&](size_t i) { return function(quads[i]...); });
}

// Afterwards vector i holds each row's word i, in that row's lane.
inline Quad Transposed(Quad quad) {
  Transpose(quad.vectors[0], quad.vectors[1], quad.vectors[2], quad.vectors[3]);
  return quad;
}

// For each byte order of a file and each even misalignment: a vperm control that takes two half
// floats from that place in each of two vectors, and puts them in alternate words, the first on
// top.
struct HalfGathers {
  alignas(16) uint8_t controls[2][8][16] = {};

  constexpr HalfGathers() {
    for (size_t little = 0; little < 2; ++little) {
      for (size_t slot = 0; slot < 8; ++slot) {
        for (size_t i = 0; i < 16; ++i) {
          const size_t byte = i % 4 ^ (kBigEndian ? 0 : 3) ^ little;
          controls[little][slot][i] = static_cast<uint8_t>(i / 4 % 2 * 16 + (2 * slot + byte) % 16);
        }
      }
    }
  }
};
constexpr HalfGathers kHalfGathers;

// A place in four rows. They are a multiple of eight apart and of even size, so all four are
// equally misaligned and share every permute control.
class Rows {
 public:
  Rows(const Matrix& matrix, const std::byte* at, size_t stride)
      : matrix_(&matrix), at_(at), stride_(stride) {}

  void Advance(size_t bytes) { at_ += bytes; }
  Rows Plus(size_t bytes) const { return {*matrix_, at_ + bytes, stride_}; }
  Rows MovedTo(const std::byte* at, size_t stride) const { return {*matrix_, at, stride}; }

  const std::byte* at() const { return at_; }
  size_t step(size_t r) const { return r * stride_; }

  // Adapts a vperm pattern that is written for big-endian numbers of kWidth bytes to this file.
  template <size_t kWidth>
  U8 ForFileOrder(U8 pattern) const {
    return vec_xor(pattern, little() ? Bytes16(kWidth - 1) : Bytes16(0));
  }

  // A vperm pattern that puts the file's numbers of kWidth bytes into the CPU's order.
  template <size_t kWidth>
  U8 NativeOrder() const {
    return ForFileOrder<kWidth>(
        MakeBytes([](size_t i) { return kBigEndian ? i : i ^ (kWidth - 1); }));
  }

  // Sixteen bytes of each row, of which only the first `length` matter. This shares an aligned
  // load with the field before, be that a vector or a block's leading scale.
  Quad Load(const Loader& loader, size_t offset, size_t length = 16) const {
    return MakeQuad([&](size_t r) {
      return loader.Load(at_ + offset, step(r), offset <= 2 ? offset : 1, length);
    });
  }
  Quad Load(size_t offset) const { return Load(Loader(at_ + offset % 16), offset); }

  // Each row's half float at `offset`, in that row's lane.
  F32 Halves(size_t offset) const { return WidenHalves(HalfPairs(offset)); }

  // Likewise the one after it, if the two lie in one aligned word.
  F32 NextHalves(size_t offset) const {
    const U32 pairs = HalfPairs(offset);
    return WidenHalves(vec_sld(pairs, pairs, 2));
  }

  // For kInt8: the scale of each row's group, in that row's lane.
  F32 GroupScales() const {
    const U8 scales = Transposed(MakeQuad([&](size_t r) {
      const size_t group =
          static_cast<size_t>(at_ + step(r) - matrix_->data) >> __builtin_ctzl(matrix_->group);
      return Loader::LoadWord(matrix_->scales + group * sizeof(float));
    }))[0];
    return As<F32>(vec_perm(scales, scales, NativeOrder<4>()));
  }

  void Prefetch(size_t offset) const {
    if constexpr (kNeedsPrefetch) {
      Unroll<4>([&](size_t r) { PrefetchLine(at_ + offset, step(r)); });
    }
  }

 private:
  bool little() const { return matrix_->order == ByteOrder::kLittle; }

  U32 HalfPairs(size_t offset) const {
    const std::byte* at = at_ + offset;
    const U8 control = LoadAligned<U8>(kHalfGathers.controls[little() ? 1 : 0],
                                       (reinterpret_cast<uintptr_t>(at) & 14) * 8);
    const auto two_rows = [&](size_t r) {
      return vec_perm(LoadAligned<U32>(at, step(r)), LoadAligned<U32>(at, step(r + 1)), control);
    };
    return Straddle(two_rows(0), two_rows(2));
  }

  const Matrix* matrix_;
  const std::byte* at_;
  size_t stride_;
};

// Calls step() `count` times while `rows` moves along, with the cache filled ahead of it.
template <size_t kStepBytes, class Step>
void Stream(Rows& rows, size_t count, size_t cache_line, const Step& step) {
  // Four streams, this far ahead, cover a G5's 135 ns of latency at its full bandwidth and more.
  constexpr size_t kAhead = 256;
  for (; count > 0; --count, rows.Advance(kStepBytes)) {
    for (size_t line = 0; line < kStepBytes; line += kLongLine) rows.Prefetch(kAhead + line);
    if (kStepBytes > kShortLine && cache_line < kLongLine) {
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

// Rows `first` to `end`. Each is read with the three that follow it at intervals of `spacing`, so
// that memory sees four long streams. With a spacing of 0, a row is read four times over.
struct RowRange {
  size_t first;
  size_t end;
  size_t spacing;
};

// Cuts whole groups of rows into quarters. The rows that are left over have a spacing of 0.
void ForEachRowRange(const Product& product, auto multiply) {
  size_t row = product.first_row;
  while (product.end_row - row >= kRowGroup) {
    // An odd number of groups. With a round one, all four streams would fall in the same set of a
    // G5's 2-way L1 cache, and evict each other at every step.
    const size_t groups = ((product.end_row - row) / kRowGroup - 1) | 1;
    const size_t spacing = groups * kRowGroup / 4;
    multiply(RowRange{row, row + spacing, spacing});
    row += 4 * spacing;
  }
  if (row < product.end_row) multiply(RowRange{row, product.end_row, 0});
}

// A matrix times one token. kVecDot(rows, columns, input, cache_line) gives four rows' sums.
template <class Type, auto kVecDot>
[[gnu::flatten, gnu::noinline]] void MultiplyToken(const Product& product, size_t token,
                                                   RowRange range) {
  const Matrix matrix = *product.matrix;
  const size_t row_bytes = matrix.columns / Type::kValues * Type::kBytes;
  const size_t cache_line = product.cache_line;
  const std::byte* input = product.input + token * product.input_stride;
  float* output = product.output + token * product.output_stride;
  for (size_t row = range.first; row < range.end; ++row) {
    const Rows rows(matrix, matrix.data + row * row_bytes, range.spacing * row_bytes);
    Scatter(kVecDot(rows, matrix.columns, input, cache_line), output + row, range.spacing);
  }
}

}  // namespace
}  // namespace ullm

#endif  // ULLM_KERNELS_VECTOR_ROWS_H_
