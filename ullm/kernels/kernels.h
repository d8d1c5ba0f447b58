// Single-threaded arithmetic: one table of functions for each instruction set.
#ifndef ULLM_KERNELS_KERNELS_H_
#define ULLM_KERNELS_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "ullm/tensor/type.h"

namespace ullm {

// A token's floats, going in or coming out, are padded to a multiple of this, and threads divide
// rows at such multiples. That is 128 bytes, so no two threads write to one cache line.
inline constexpr size_t kRowGroup = 32;

// A quantised matrix is multiplied by blocks of 32 activations, each rounded to 8 bits. Each kernel
// set lays those blocks out in its own way.
inline constexpr size_t kInputBlockValues = 32;

inline constexpr size_t kUnpackedBytes = 16 << 10;  // Half of a G4's or G5's L1 cache.

// A matrix of weights times the activations of one or more tokens.
// An output has the same bits whatever other tokens and rows are in the product, and each weight is
// read from memory once. Every pointer and stride keeps 16-byte alignment. The matrix itself may
// lie anywhere.
struct Product {
  const Matrix* matrix;
  size_t first_row = 0;  // A multiple of kRowGroup.
  size_t end_row;

  size_t tokens;
  const std::byte* input;   // What the quantizer made; without one, floats padded with zeros.
  size_t input_stride = 0;  // Bytes from one token to the next.
  float* output;            // output[token * output_stride + row]
  size_t output_stride = 0;

  std::byte* scratch = nullptr;  // ProductScratchBytes of them.
  size_t cache_line = 0;
};

// Turns one token's floats into blocks. Matrices that have the same quantizer can share its work.
using InputQuantizer = void (*)(const float* values, size_t count, std::byte* blocks);

struct ProductKernels {
  InputQuantizer quantize;  // Null for the float types.
  void (*multiply)(const Product& product);
};

// kQ8 holds a byte for each number, which stands for (byte - kKvZero) * step, and a float step for
// each key and each value. Queries and the softmax's weights then meet it as 8-bit blocks too.
enum class KvType : uint8_t { kF32, kQ8 };
inline constexpr int kKvZero = 128;

// Keys lie in groups of this many positions, element by element, and values are padded to as many
// elements. Either half of attention is then a weighted sum of rows that are 16 numbers wide, and
// no sum ever runs across a vector.
inline constexpr size_t kKvLanes = 16;

// This many rows are interleaved, so that a lane is always one word.
template <class Stored>
inline constexpr size_t kKvDepth = 4 / sizeof(Stored);

// One KV head's cache. All of it is aligned to 16 bytes and has room for whole groups.
struct KvHead {
  KvType type;
  size_t head_size;
  size_t padded_size;  // head_size, rounded up to kKvLanes.
  std::byte* keys;     // [position / kKvLanes][padded_size / depth][position % kKvLanes][depth]
  std::byte* values;   // [position / depth][padded_size][position % depth]
  float* key_steps;    // [position]; kQ8 only.
  float* value_steps;
};

inline constexpr size_t kMostQueries = 16;
inline constexpr size_t kScorePadding = 32;

// outputs[q] = softmax(scale * queries[q] . keys) . values, over the first lengths[q] positions,
// or the last `window` of those. The cache is read once for all the queries. A result does not
// depend on the other queries, nor on leaving out leading positions in multiples of kScorePadding.
struct Attention {
  KvHead cache;
  float scale;

  size_t count;           // At most kMostQueries.
  const size_t* lengths;  // [count], ascending.
  const float* queries;   // [count][padded_size], aligned.
  float* outputs;         // Likewise.

  float* scores;  // Scratch: [count][the last length, rounded up to kScorePadding], aligned.

  size_t window = 0;  // 0: none. The numbers before a window must be finite.
};

// The first of `length` positions that a window leaves in.
[[gnu::always_inline]] constexpr size_t WindowStart(size_t length, size_t window) {
  return window != 0 && length > window ? length - window : 0;
}

// tanh(y) = 2 sigmoid(2y) - 1 turns GELU into x * sigmoid(x * (kGeluLinear + kGeluCubic * x^2)).
inline constexpr float kGeluLinear = 1.5957691216F;  // 2 sqrt(2 / pi)
inline constexpr float kGeluCubic = 0.044715F * kGeluLinear;

struct Kernels {
  const char* name;

  // Indexed by TensorType. Call these through InputQuantizerFor and Multiply.
  ProductKernels products[kTensorTypeCount];
  size_t input_block_bytes;  // What an input quantizer makes of kInputBlockValues activations.

  void (*attend)(const Attention& attention);

  // The rest take any alignment and any count above 0, and `out` may be an input.

  // out = gains * values / sqrt(mean(values^2) + epsilon)
  void (*rms_norm)(const float* values, const float* gains, size_t count, float epsilon,
                   float* out);
  // out = silu(gates) * values
  void (*swiglu)(const float* gates, const float* values, size_t count, float* out);
  // out = gelu(gates) * values, with the tanh approximation of GELU
  void (*geglu)(const float* gates, const float* values, size_t count, float* out);
  // out = left + scale * right
  void (*add_scaled)(const float* left, const float* right, float scale, size_t count, float* out);
  // out = exp((values - max) * scale) / sum, for a positive scale.
  void (*softmax)(const float* values, size_t count, float scale, float* out);

  // The largest magnitude. It is finite only if every value is.
  float (*peak)(const float* values, size_t count);
  // out = kKvZero + values / step, rounded. No quotient may be over 127 in magnitude.
  void (*round_to_bytes)(const float* values, size_t count, float step, uint8_t* out);

  // The index of the first largest value.
  size_t (*argmax)(const float* values, size_t count);
  // Lists, in order, the indexes whose value is at least `floor`, and returns how many there are.
  // `indexes` needs room for `count`.
  size_t (*select)(const float* values, size_t count, float floor, uint32_t* indexes);
};

InputQuantizer InputQuantizerFor(const Kernels& kernels, const Matrix& matrix);
void Multiply(const Kernels& kernels, const Product& product);

// Whether Multiply decodes this matrix to floats, instead of using its type's own kernel.
bool NeedsDecoding(const Matrix& matrix);

size_t ProductScratchBytes(size_t columns);

// The sets that this CPU can run, best first. The last is the scalar one.
std::span<const Kernels* const> AvailableKernels();

// "auto" is the best. A set that this CPU or build lacks is an Error.
const Kernels& ChooseKernels(std::string_view name);

}  // namespace ullm

#endif  // ULLM_KERNELS_KERNELS_H_
