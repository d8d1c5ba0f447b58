// A matrix of weights times the activations of one or more tokens.
#ifndef ULLM_KERNELS_PRODUCT_H_
#define ULLM_KERNELS_PRODUCT_H_

#include <cstddef>

#include "ullm/tensor/matrix.h"

namespace ullm {

struct Kernels;

// A token's floats, going in or coming out, are padded to a multiple of this, and threads divide
// rows at such multiples. That is 128 bytes, so no two threads write to one cache line.
inline constexpr size_t kRowGroup = 32;

// A quantised matrix is multiplied by blocks of 32 activations, each rounded to 8 bits. Each kernel
// set lays those blocks out in its own way.
inline constexpr size_t kInputBlockValues = 32;

inline constexpr size_t kUnpackedBytes = 16 << 10;  // Half of a G4's or G5's L1 cache.

// An output has the same bits whatever other tokens and rows are in the product, and each weight is
// read from memory once. Every pointer and stride keeps 16-byte alignment. The matrix itself may
// lie anywhere.
struct Product {
  const Matrix* matrix;
  size_t first_row;  // A multiple of kRowGroup.
  size_t end_row;

  size_t tokens;
  const std::byte* input;  // What the quantizer made; without one, floats padded with zeros.
  size_t input_stride;     // Bytes from one token to the next.
  float* output;           // output[token * output_stride + row]
  size_t output_stride;

  std::byte* scratch;  // ProductScratchBytes of them.
  size_t cache_line;
};

// Turns one token's floats into blocks. Matrices that have the same quantizer can share its work.
using InputQuantizer = void (*)(const float* values, size_t count, std::byte* blocks);

struct ProductKernels {
  InputQuantizer quantize;  // Null for the float types.
  void (*multiply)(const Product& product);
};

InputQuantizer InputQuantizerFor(const Kernels& kernels, const Matrix& matrix);
void Multiply(const Kernels& kernels, const Product& product);

// Whether Multiply decodes this matrix to floats, instead of using its type's own kernel.
bool NeedsDecoding(const Matrix& matrix);

size_t ProductScratchBytes(size_t columns);

}  // namespace ullm

#endif  // ULLM_KERNELS_PRODUCT_H_
