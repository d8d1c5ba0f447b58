#ifndef ULLM_TENSOR_MATRIX_H_
#define ULLM_TENSOR_MATRIX_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "ullm/base/bytes.h"
#include "ullm/tensor/type_id.h"

namespace ullm {

// A view of weights where they lie in a file, at any alignment. A row holds one output's weights,
// in whole blocks; a vector is a matrix of one row.
struct Matrix {
  TensorType type = TensorType::kF32;
  ByteOrder order = kNativeOrder;
  const std::byte* data = nullptr;
  size_t rows = 0;
  size_t columns = 0;

  // kInt8 only: an F32 scale for every `group` values. Groups run on from one row into the next.
  const std::byte* scales = nullptr;
  size_t group = 0;
};

size_t RowBytes(const Matrix& matrix);
uint64_t StorageBytes(const Matrix& matrix);  // With any separate scales.

// Fills `values` from column `first` on. Both ends must lie on block boundaries.
void DecodeRow(const Matrix& matrix, size_t row, std::span<float> values, size_t first = 0);

}  // namespace ullm

#endif  // ULLM_TENSOR_MATRIX_H_
