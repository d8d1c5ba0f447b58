// Made-up weights, for measuring and checking kernels without a model file.
#ifndef ULLM_TENSOR_RANDOM_H_
#define ULLM_TENSOR_RANDOM_H_

#include <cstdint>
#include <span>

#include "ullm/tensor/type.h"

namespace ullm {

// Knuth's 64-bit linear congruential generator: the same numbers on every CPU and library.
class Noise {
 public:
  explicit Noise(uint64_t seed) : state_(seed) {}

  uint32_t Next() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<uint32_t>(state_ >> 32);
  }
  size_t Below(size_t limit) { return static_cast<size_t>(uint64_t{Next()} * limit >> 32); }
  float Between(float low, float high) {
    return low + (high - low) * static_cast<float>(Next() >> 8) * 0x1p-24F;
  }

 private:
  uint64_t state_;
};

// The bytes that MakeRandomMatrix needs for a matrix like `shape`, whose pointers are ignored.
size_t RandomMatrixBytes(const Matrix& shape);

// Fills `storage` with valid weights of about the size `magnitude`, and returns `shape` laid over
// it. Quantised levels take every bit pattern.
Matrix MakeRandomMatrix(Matrix shape, float magnitude, Noise& noise, std::span<std::byte> storage);

}  // namespace ullm

#endif  // ULLM_TENSOR_RANDOM_H_
