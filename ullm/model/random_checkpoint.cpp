#include "ullm/model/random_checkpoint.h"

#include <algorithm>
#include <cmath>

#include "ullm/base/pages.h"
#include "ullm/tensor/random.h"

namespace ullm {
namespace {

// Making weights is slow on a G3, so a tall matrix repeats this many rows. An int8 one cannot,
// since its scales follow all of its rows.
constexpr size_t kFreshRows = 127;

Matrix MakeWeights(const Matrix& outline, float magnitude, Noise& noise, Checkpoint& checkpoint) {
  const size_t size = RandomMatrixBytes(outline);
  Pages pages = AllocatePages(size);
  const std::span<std::byte> storage(pages.get(), size);
  checkpoint.owners.push_back({storage, std::move(pages)});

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
    WeightsOf(checkpoint, id) = MakeWeights(outline, magnitude, noise, checkpoint);
  }
  if (recipe.tied) checkpoint.classifier = checkpoint.embedding;
  return checkpoint;
}

}  // namespace ullm
