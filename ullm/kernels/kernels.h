// Single-threaded arithmetic: one table of functions for each instruction set.
#ifndef ULLM_KERNELS_KERNELS_H_
#define ULLM_KERNELS_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "ullm/kernels/attention.h"
#include "ullm/kernels/product.h"

namespace ullm {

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
  void (*add)(const float* left, const float* right, size_t count, float* out);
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

// The sets that this CPU can run, best first. The last is the scalar one.
std::span<const Kernels* const> AvailableKernels();

// "auto" is the best. A set that this CPU or build lacks is an Error.
const Kernels& ChooseKernels(std::string_view name);

}  // namespace ullm

#endif  // ULLM_KERNELS_KERNELS_H_
