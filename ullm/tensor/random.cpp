#include "ullm/tensor/random.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "ullm/base/error.h"
#include "ullm/tensor/encode.h"
#include "ullm/tensor/half.h"
#include "ullm/tensor/type.h"

namespace ullm {
namespace {

void StoreHalves(const TypeInfo& info, ByteOrder order, float value, std::byte* block) {
  for (const BlockField field : info.fields) {
    if (field.is_half) Store(block + field.offset, FloatToHalf(value), order);
  }
}

// Decodes the block once with scales of 1, to learn what scale gives it the size that is wanted.
void MakeBlock(const TypeInfo& info, ByteOrder order, float size, Noise& noise, std::byte* block) {
  std::generate_n(block, info.block_bytes,
                  [&] { return static_cast<std::byte>(noise.Next() >> 24); });
  StoreHalves(info, order, 1, block);
  std::array<float, 256> values;
  info.decode(block, order, std::span(values).first(info.block_values));
  float peak = 1;
  for (size_t i = 0; i < info.block_values; ++i) peak = std::max(peak, std::abs(values[i]));
  StoreHalves(info, order, size / peak, block);
}

}  // namespace

size_t RandomMatrixBytes(const Matrix& shape) {
  const size_t bytes = shape.rows * RowBytes(shape);
  return shape.type == TensorType::kInt8 ? bytes + DivideUp(bytes, shape.group) * sizeof(float)
                                         : bytes;
}

Matrix MakeRandomMatrix(Matrix shape, float magnitude, Noise& noise, std::span<std::byte> storage) {
  const TypeInfo& info = InfoOf(shape.type);
  const size_t bytes = shape.rows * RowBytes(shape);
  shape.data = storage.data();
  for (size_t offset = 0; offset < bytes; offset += info.block_bytes) {
    std::byte* at = &storage[offset];
    const float size = noise.Between(-magnitude, magnitude);
    if (shape.type == TensorType::kInt8) {
      *at = static_cast<std::byte>(noise.Next() >> 24);
    } else if (shape.type == TensorType::kBf16) {
      Store(at, static_cast<uint16_t>(std::bit_cast<uint32_t>(size) >> 16), shape.order);
    } else if (info.block_values == 1) {
      EncoderOf(info.type)({&size, 1}, shape.order, at);
    } else {
      MakeBlock(info, shape.order, size, noise, at);
    }
  }
  if (shape.type == TensorType::kInt8) {
    shape.scales = &storage[bytes];
    for (size_t offset = bytes; offset < storage.size(); offset += sizeof(float)) {
      Store(&storage[offset], noise.Between(0, magnitude / 128), shape.order);
    }
  }
  return shape;
}

}  // namespace ullm
