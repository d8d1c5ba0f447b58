// Single-threaded arithmetic: one table of functions for each instruction set.
#ifndef ULLM_KERNELS_KERNELS_H_
#define ULLM_KERNELS_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace ullm {

struct Kernels {
  const char* name;

  // For sampling. These take any alignment and any count above 0.

  // The index of the first largest value.
  size_t (*argmax)(const float* values, size_t count);
  // out[i] = exp((values[i] - max) * scale) / sum, for a positive scale. `out` may be `values`.
  void (*softmax)(const float* values, size_t count, float scale, float* out);
  // Lists, in order, the indexes whose value is at least `floor`, and returns how many there are.
  size_t (*select)(const float* values, size_t count, float floor, uint32_t* indexes);
};

// The sets that this CPU can run, best first. The last is the scalar one.
std::span<const Kernels* const> AvailableKernels();

// "auto" is the best. A set that this CPU or build lacks is an Error.
const Kernels& ChooseKernels(std::string_view name);

}  // namespace ullm

#endif  // ULLM_KERNELS_KERNELS_H_
