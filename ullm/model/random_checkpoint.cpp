#include "ullm/model/random_checkpoint.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "ullm/base/pages.h"
#include "ullm/tensor/encode.h"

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

// Making weights is slow on a G3, so a tall matrix repeats this many rows. An int8 one cannot,
// since its scales follow all of its rows.
constexpr size_t kFreshRows = 127;

Matrix MakeWeights(const Matrix& outline, float magnitude, Noise& noise, Checkpoint& checkpoint) {
  const size_t size = RandomMatrixBytes(outline);
  const auto pages = std::make_shared<Buffer<std::byte>>(size);
  const std::span<std::byte> storage = pages->span();
  checkpoint.owners.push_back({storage, pages});

  Matrix fresh = outline;
  if (outline.type != TensorType::kInt8) fresh.rows = std::min(outline.rows, kFreshRows);
  const size_t period = RandomMatrixBytes(fresh);
  Matrix matrix = MakeRandomMatrix(fresh, magnitude, noise, storage.first(period));
  for (size_t done = period; done < size; done += period) {
    std::copy_n(storage.data(), std::min(period, size - done), &storage[done]);
  }
  matrix.rows = outline.rows;
  return matrix;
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

std::vector<Token> MakeRandomTokens(const Shape& shape, size_t count, uint64_t seed) {
  std::vector<Token> tokens(count);
  for (Noise noise(seed); Token & token : tokens) {
    token = static_cast<Token>(noise.Below(shape.vocab));
  }
  return tokens;
}

Checkpoint MakeRandomCheckpoint(const RandomModel& recipe) {
  Checkpoint checkpoint;
  checkpoint.format = "made in memory";
  checkpoint.name = "random weights";
  checkpoint.order = recipe.order;
  checkpoint.shape = recipe.shape;
  checkpoint.layers.resize(recipe.shape.layers);
  for (const size_t layer : recipe.convolutions) checkpoint.layers[layer].config.convolution = true;

  Noise noise(970);
  for (const TensorId id : TensorsOf(checkpoint, recipe.tied, recipe.optional)) {
    Matrix outline = OutlineOf(id.role, recipe.shape);
    outline.type = IsVector(id.role) ? TensorType::kF32 : recipe.type;
    outline.order = recipe.order;
    outline.group = 32;
    // Products then come out about as large as their inputs, as in a trained model.
    const float magnitude =
        2 / (IsVector(id.role) ? 1 : std::sqrt(static_cast<float>(outline.columns)));
    checkpoint[id] = MakeWeights(outline, magnitude, noise, checkpoint);
  }
  if (recipe.tied) checkpoint.classifier = checkpoint.embedding;
  return checkpoint;
}

}  // namespace ullm
