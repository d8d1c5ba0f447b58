// Made-up weights and models, for measuring and checking kernels without a file.
#ifndef ULLM_MODEL_RANDOM_CHECKPOINT_H_
#define ULLM_MODEL_RANDOM_CHECKPOINT_H_

#include <cstdint>
#include <span>

#include "ullm/formats/checkpoint.h"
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

struct RandomModel {
  Shape shape;  // Its widths must be whole blocks of `type`.
  TensorType type = TensorType::kF32;
  ByteOrder order = ByteOrder::kLittle;
  bool tied = true;
  RoleSet optional = {};
  std::vector<size_t> convolutions = {};  // The layers that have one.
};

// A model made in memory, with no vocabulary: the same one every time, on every CPU.
Checkpoint MakeRandomCheckpoint(const RandomModel& recipe);
std::vector<Token> MakeRandomTokens(const Shape& shape, size_t count, uint64_t seed);

}  // namespace ullm

#endif  // ULLM_MODEL_RANDOM_CHECKPOINT_H_
