// Arithmetic on sizes that came from a file.
#ifndef ULLM_BASE_CHECKED_H_
#define ULLM_BASE_CHECKED_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "ullm/base/error.h"

namespace ullm {

inline uint64_t CheckedAdd(uint64_t a, uint64_t b) {
  uint64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) {
    Fail(Fault::kMalformed, "a size of {} + {} overflows", a, b);
  }
  return sum;
}

inline uint64_t CheckedMultiply(uint64_t a, uint64_t b) {
  uint64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    Fail(Fault::kMalformed, "a size of {} x {} overflows", a, b);
  }
  return product;
}

// Narrows a count of bytes to what this process can address.
inline size_t CheckedSize(uint64_t bytes) {
  if (!std::in_range<size_t>(bytes)) {
    Fail(Fault::kMemory, "{} is too much for a 32-bit program; use the 64-bit build",
         FormatBytes(bytes));
  }
  return static_cast<size_t>(bytes);
}

constexpr size_t DivideUp(size_t value, size_t step) { return (value + step - 1) / step; }
constexpr size_t RoundUp(size_t value, size_t step) { return DivideUp(value, step) * step; }

}  // namespace ullm

#endif  // ULLM_BASE_CHECKED_H_
