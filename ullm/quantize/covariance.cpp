#include "ullm/quantize/covariance.h"

#include <array>
#include <cmath>
#include <utility>

#include "ullm/base/error.h"

namespace ullm {
namespace {

// Inputs in one product. An odd number of cache lines, as in Activations.
constexpr size_t kPending = 15 * kRowGroup;
constexpr size_t kTileColumns = 3 * kRowGroup;

}  // namespace

Covariance::Covariance(const Workers& workers, size_t width)
    : workers_(workers), sums_(width, width), pending_(uint64_t{width} * kPending) {}

void Covariance::Add(const Activations& inputs, size_t count) {
  for (size_t first = 0; first < count;) {
    const size_t taken = std::min(count - first, kPending - waiting_);
    for (size_t i = 0; i < width(); ++i) {
      float* column = pending_.data() + i * kPending + waiting_;
      for (size_t t = 0; t < taken; ++t) column[t] = inputs[first + t][i];
    }
    first += taken;
    waiting_ += taken;
    if (waiting_ == kPending) Flush();
  }
}

void Covariance::Flush() {
  if (waiting_ == 0) return;
  const auto columns = [&](size_t first, size_t most) {
    return FloatRows{pending_.data() + first * kPending, std::min(most, width() - first), kPending};
  };
  for (size_t i = 0; i < width(); ++i) {
    std::fill_n(columns(i, 1).data + waiting_, kPending - waiting_, 0.0F);
  }
  workers_.pool.ParallelFor(uint64_t{width()} * width() * kPending / 2, [&](Task task) {
    alignas(16) std::array<float, Workers::kTileRows * kTileColumns> tile;
    size_t index = 0;
    for (size_t j = 0; j < width(); j += kTileColumns) {
      for (size_t i = j; i < width(); i += Workers::kTileRows) {
        if (index++ % task.count != task.index) continue;
        const FloatRows left = columns(i, Workers::kTileRows);
        const FloatRows right = columns(j, kTileColumns);
        workers_.Multiply(task, left, right, tile.data(), kTileColumns);
        for (size_t row = 0; row < left.count; ++row) {
          float* sums = sums_[i + row] + j;
          workers_.kernels.add(sums, &tile[row * kTileColumns], right.count, sums);
        }
      }
    }
  });
  samples_ += std::exchange(waiting_, 0);
  for (size_t i = 0; i < width(); ++i) {
    if (std::isfinite(sums_[i][i])) continue;
    Fail(Fault::kNumeric, "the model's activations are not finite, so it cannot be calibrated");
  }
}

}  // namespace ullm
