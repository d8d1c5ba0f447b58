// Where each field lies in a block. Constants only, so that the vector kernels can include them.
#ifndef ULLM_TENSOR_LAYOUT_H_
#define ULLM_TENSOR_LAYOUT_H_

#include <cstddef>
#include <cstdint>

namespace ullm::layout {

// kScale and kMin are half floats. kHigh holds each value's top bits, and kSubscales a small
// integer scale (and minimum) for every 16 or 32 values.

// clang-format off
struct Q8_0 { static constexpr size_t kValues = 32, kBytes = 34, kScale = 0, kQuants = 2; };
struct Q4_0 { static constexpr size_t kValues = 32, kBytes = 18, kScale = 0, kQuants = 2; };
struct Q4_1 { static constexpr size_t kValues = 32, kBytes = 20, kScale = 0, kMin = 2, kQuants = 4; };
struct Q5_0 { static constexpr size_t kValues = 32, kBytes = 22, kScale = 0, kHigh = 2, kQuants = 6; };
// clang-format on

struct Q5_1 {
  static constexpr size_t kValues = 32, kBytes = 24;
  static constexpr size_t kScale = 0, kMin = 2, kHigh = 4, kQuants = 8;
};

struct Iq4Nl : Q4_0 {
  static constexpr int8_t kLevels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                         1,    13,   25,  38,  53,  69,  89,  113};
};

// IQ4_NL's levels under eight 6-bit scales: four low bits in kSubscales, and two high bits in the
// 16-bit number at kHighSubscales.
struct Iq4Xs {
  static constexpr size_t kValues = 256, kBytes = 136;
  static constexpr size_t kScale = 0, kHighSubscales = 2, kSubscales = 4, kQuants = 8;
};

struct Q2K {
  static constexpr size_t kValues = 256, kBytes = 84;
  static constexpr size_t kSubscales = 0, kQuants = 16, kScale = 80, kMin = 82;
};

struct Q3K {
  static constexpr size_t kValues = 256, kBytes = 110;
  static constexpr size_t kHigh = 0, kQuants = 32, kSubscales = 96, kScale = 108;
};

struct Q4K {
  static constexpr size_t kValues = 256, kBytes = 144;
  static constexpr size_t kScale = 0, kMin = 2, kSubscales = 4, kQuants = 16;
};

struct Q5K {
  static constexpr size_t kValues = 256, kBytes = 176;
  static constexpr size_t kScale = 0, kMin = 2, kSubscales = 4, kHigh = 16, kQuants = 48;
};

struct Q6K {
  static constexpr size_t kValues = 256, kBytes = 210;
  static constexpr size_t kQuants = 0, kHigh = 128, kSubscales = 192, kScale = 208;
};

}  // namespace ullm::layout

#endif  // ULLM_TENSOR_LAYOUT_H_
