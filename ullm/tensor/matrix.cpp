#include "ullm/tensor/matrix.h"

#include <algorithm>

#include "ullm/tensor/type.h"

namespace ullm {
namespace {

void ApplyGroupScales(const Matrix& matrix, size_t position, std::span<float> values) {
  while (!values.empty()) {
    const size_t group = position / matrix.group;
    const size_t count = std::min(values.size(), (group + 1) * matrix.group - position);
    const auto scale = Load<float>(matrix.scales + group * sizeof(float), matrix.order);
    for (float& value : values.first(count)) value *= scale;
    values = values.subspan(count);
    position += count;
  }
}

}  // namespace

size_t RowBytes(const Matrix& matrix) {
  const TypeInfo& info = InfoOf(matrix.type);
  return matrix.columns / info.block_values * info.block_bytes;
}

uint64_t StorageBytes(const Matrix& matrix) {
  const uint64_t bytes = uint64_t{matrix.rows} * RowBytes(matrix);
  return matrix.scales == nullptr ? bytes : bytes + bytes / matrix.group * sizeof(float);
}

void DecodeRow(const Matrix& matrix, size_t row, std::span<float> values, size_t first) {
  const TypeInfo& info = InfoOf(matrix.type);
  const size_t offset = row * RowBytes(matrix) + first / info.block_values * info.block_bytes;
  info.decode(matrix.data + offset, matrix.order, values);
  if (matrix.scales != nullptr) ApplyGroupScales(matrix, offset, values);
}

}  // namespace ullm
