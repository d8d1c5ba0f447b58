#include "ullm/quantize/gptq.h"

#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/tensor/encode.h"

namespace ullm {
namespace {

// Inputs in one product. An odd number of cache lines, as in Activations.
constexpr size_t kPending = 15 * kRowGroup;
constexpr size_t kTileColumns = 3 * kRowGroup;

constexpr size_t kPanel = Feedback::kPanel;

// Falling variance, so that the columns that matter most have the most others to correct them. A
// group's columns stay together, so that its scale can be chosen once all earlier errors are known.
std::vector<uint32_t> RoundingOrder(const std::vector<float>& variances) {
  const auto variance_of_run = [&](uint32_t column, size_t length) {
    const auto first = variances.begin() + static_cast<ptrdiff_t>(column / length * length);
    return std::accumulate(first, first + static_cast<ptrdiff_t>(length), 0.0F);
  };
  std::vector<uint32_t> order(variances.size());
  std::iota(order.begin(), order.end(), 0);
  for (const size_t length : {size_t{1}, kPanel / 2, kPanel}) {
    std::vector<std::pair<float, size_t>> keys(order.size());
    for (const uint32_t column : order) {
      keys[column] = {-variance_of_run(column, length), column / length};
    }
    std::ranges::stable_sort(order, {}, [&](uint32_t column) { return keys[column]; });
  }
  return order;
}

// The median, unless most columns are never used. A few huge activations would decide the mean.
float TypicalVariance(std::vector<float> variances) {
  std::ranges::sort(variances);
  const float typical = std::max(variances[variances.size() / 2], variances.back() * 1e-9F);
  return std::isnormal(typical) ? typical : 1;
}

// Replaces the lower triangle of `matrix` with C, where matrix = C C^T. No pivot can be below
// `least_pivot` in exact arithmetic, so it bounds the effect of rounding.
void Cholesky(const ThreadPool& pool, const Activations& matrix, float least_pivot) {
  const size_t size = matrix.width();
  const Buffer<float> panel(uint64_t{kPanel} * size);
  for (size_t first = 0; first < size; first += kPanel) {
    for (size_t j = 0; j < kPanel; ++j) {
      std::copy_n(matrix[first + j], first, panel.data() + j * first);
    }
    const auto solve = [&](Share share, size_t top) {
      alignas(16) std::array<float, kPanel * kPanel> known;
      MultiplyRows(pool, share, {matrix[top], kPanel, matrix.stride()},
                   {panel.data(), kPanel, first}, known.data(), kPanel);
      for (size_t i = 0; i < kPanel; ++i) {
        float* row = matrix[top + i] + first;
        for (size_t j = 0; j < kPanel && first + j <= top + i; ++j) {
          const float* above = matrix[first + j] + first;
          const float rest =
              row[j] - std::inner_product(row, row + j, above, known[i * kPanel + j]);
          row[j] = row == above ? std::sqrt(std::max(rest, least_pivot)) : rest / above[j];
        }
      }
    };
    solve({0, 1}, first);
    pool.ParallelFor(uint64_t{size - first} * (first + kPanel) * kPanel, [&](Share share) {
      const Range mine = share.Slice({0, (size - first) / kPanel - 1});
      for (size_t below = mine.begin; below < mine.end; ++below) {
        solve(share, first + (below + 1) * kPanel);
      }
    });
  }
}

static_assert(kPanel == kLargestGroup);

// One thread's rows. They go through the panels together, so that feedback is a matrix product.
class RowRounder {
 public:
  RowRounder(const Feedback& feedback, const Grid& grid)
      : feedback_(feedback),
        grid_(grid),
        blocks_(feedback.order().size() / grid.block()),
        values_(kTileRows, feedback.order().size()),
        errors_(kTileRows, feedback.order().size()),
        carried_(kTileRows, kPanel),
        codes_(kTileRows * blocks_) {}

  void Load(size_t row, const Matrix& source, size_t source_row) {
    const std::span<float> values(values_[row], source.columns);
    DecodeRow(source, source_row, values);
    for (size_t b = 0; b < blocks_; ++b) {
      codes_[row * blocks_ + b] =
          StartBlock(grid_, values.subspan(b * grid_.block(), grid_.block()));
    }
  }

  // Rounds a row for each of `losses`, and adds its loss there.
  void Round(const ThreadPool& pool, Share share, std::span<float> losses) {
    for (size_t first = 0; first < values_.width(); first += kPanel) {
      MultiplyRows(pool, share, {errors_[0], losses.size(), errors_.stride()},
                   feedback_.BeforePanel(first), carried_[0], carried_.stride());
      for (size_t row = 0; row < losses.size(); ++row) losses[row] += RoundPanel(row, first);
    }
  }

  void Store(size_t row, const Matrix& format, std::byte* out) const {
    const size_t bytes = InfoOf(format.type).block_bytes;
    for (size_t b = 0; b < blocks_; ++b) {
      grid_.pack(codes_[row * blocks_ + b], format.order, out + b * bytes);
    }
  }

 private:
  float RoundPanel(size_t row, size_t first) {
    float* errors = errors_[row] + first;
    float loss = 0;
    for (size_t at = 0; at < kPanel; at += grid_.group) {
      const uint32_t* columns = &feedback_.order()[first + at];
      float* carried = carried_[row] + at;
      std::array<float, kPanel> values{};
      for (size_t j = 0; j < grid_.group; ++j) {
        values[j] = values_[row][columns[j]];
        carried[j] = std::inner_product(errors, errors + at, feedback_.WithinPanel(first + at + j),
                                        carried[j]);
      }
      const Group group = {values.data(), carried, &feedback_.weights()[first + at],
                           feedback_.WithinPanel(first + at) + at, columns};
      loss +=
          RoundGroup(grid_, group, codes_[row * blocks_ + columns[0] / grid_.block()], errors + at);
    }
    return loss;
  }

  const Feedback& feedback_;
  const Grid& grid_;
  size_t blocks_;  // In a row.
  Activations values_;
  Activations errors_;  // In rounding order.
  Activations carried_;
  std::vector<BlockCodes> codes_;
};

}  // namespace

void MultiplyRows(const ThreadPool& pool, Share share, FloatRows left, FloatRows right, float* out,
                  size_t out_stride) {
  if (right.stride == 0) {
    for (size_t i = 0; i < left.count; ++i) std::fill_n(out + i * out_stride, right.count, 0.0F);
    return;
  }
  const Matrix matrix = {.data = reinterpret_cast<const std::byte*>(right.data),
                         .rows = right.count,
                         .columns = right.stride};
  pool.Multiply({.matrix = &matrix,
                 .end_row = right.count,
                 .tokens = left.count,
                 .input = reinterpret_cast<const std::byte*>(left.data),
                 .input_stride = left.stride * sizeof(float),
                 .output = out,
                 .output_stride = out_stride},
                share);
}

Covariance::Covariance(const ThreadPool& pool, size_t width)
    : pool_(pool), sums_(width, width), pending_(uint64_t{width} * kPending) {}

void Covariance::Add(FloatRows inputs) {
  for (size_t first = 0; first < inputs.count;) {
    const size_t taken = std::min(inputs.count - first, kPending - waiting_);
    for (size_t i = 0; i < width(); ++i) {
      float* column = pending_.data() + i * kPending + waiting_;
      for (size_t t = 0; t < taken; ++t) column[t] = inputs.data[(first + t) * inputs.stride + i];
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
  pool_.ParallelFor(uint64_t{width()} * width() * kPending / 2, [&](Share share) {
    alignas(16) std::array<float, kTileRows * kTileColumns> tile;
    size_t index = 0;
    for (size_t j = 0; j < width(); j += kTileColumns) {
      for (size_t i = j; i < width(); i += kTileRows) {
        if (index++ % share.count != share.index) continue;
        const FloatRows left = columns(i, kTileRows);
        const FloatRows right = columns(j, kTileColumns);
        MultiplyRows(pool_, share, left, right, tile.data(), kTileColumns);
        for (size_t row = 0; row < left.count; ++row) {
          float* sums = sums_[i + row] + j;
          pool_.kernels().add_scaled(sums, &tile[row * kTileColumns], 1, right.count, sums);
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

Feedback::Feedback(const ThreadPool& pool, const Covariance& covariance)
    : weights_(covariance.width()),
      within_(covariance.width() * kPanel),
      before_(uint64_t{covariance.width()} * covariance.width() / 2) {
  const size_t size = covariance.width();
  std::vector<float> variances(size);
  for (size_t i = 0; i < size; ++i) variances[i] = covariance(i, i);
  order_ = RoundingOrder(variances);

  // Damping keeps the rounding from relying on correlations that other texts lack, and more so the
  // fewer the samples. Each column is damped by a share of its own variance too, which keeps the
  // factorisation within the precision of a float.
  constexpr float kLeastDamping = 0.1F;
  constexpr float kOwnDamping = 0.002F;
  const float typical = TypicalVariance(variances);
  const float damping =
      kLeastDamping + static_cast<float>(size) / static_cast<float>(covariance.samples() + 1);

  // Cholesky's factor of the reversed matrix is U sqrt(D), reversed.
  const size_t last = size - 1;
  const Activations factor(size, size);
  for (size_t i = 0; i < size; ++i) {
    for (size_t j = 0; j <= i; ++j) {
      factor[i][j] = covariance(order_[last - i], order_[last - j]) / typical;
    }
    factor[i][i] += kOwnDamping * factor[i][i] + damping;
  }
  Cholesky(pool, factor, damping);

  for (size_t j = 0; j < size; ++j) {
    const float pivot = factor[last - j][last - j];
    weights_[j] = pivot * pivot;
    const size_t first = j / kPanel * kPanel;
    float* before = BeforePanel(first).data + j % kPanel * first;
    for (size_t i = 0; i < j; ++i) {
      (i < first ? before[i] : within_[j * kPanel + i - first]) =
          factor[last - i][last - j] / pivot;
    }
  }
}

FloatRows Feedback::BeforePanel(size_t first) const {
  return {before_.data() + (first * first - first * kPanel) / 2, kPanel, first};
}

QuantizedMatrix QuantizeWithFeedback(const ThreadPool& pool, const Matrix& source,
                                     const Feedback& feedback, TensorType type, size_t step,
                                     const WorkProgress& on_rows) {
  Matrix matrix = {.type = type, .rows = DivideUp(source.rows, step), .columns = source.columns};
  Buffer<std::byte> storage(StorageBytes(matrix));
  matrix.data = storage.data();
  std::vector<float> losses(matrix.rows);

  const auto threads = static_cast<size_t>(pool.threads());
  std::vector<RowRounder> rounders;
  while (rounders.size() < threads) rounders.emplace_back(feedback, *GridOf(type));

  for (size_t done = 0; done < matrix.rows;) {
    const size_t count = std::min(matrix.rows - done, 2 * threads * kTileRows);
    pool.ParallelFor(uint64_t{count} * matrix.columns * kPanel * kPanel, [&](Share share) {
      RowRounder& rounder = rounders[share.index];
      const Range mine = share.Slice({0, count}, kTileRows);
      for (size_t top = done + mine.begin; top < done + mine.end; top += kTileRows) {
        const size_t rows = std::min(kTileRows, matrix.rows - top);
        for (size_t row = 0; row < rows; ++row) rounder.Load(row, source, (top + row) * step);
        rounder.Round(pool, share, std::span(losses).subspan(top, rows));
        for (size_t row = 0; row < rows; ++row) {
          rounder.Store(row, matrix, storage.data() + (top + row) * RowBytes(matrix));
        }
      }
    });
    done += count;
    if (on_rows) on_rows(done, matrix.rows);
  }
  const double loss = std::accumulate(losses.begin(), losses.end(), 0.0);
  return {std::move(storage), matrix, loss / static_cast<double>(matrix.rows)};
}

}  // namespace ullm
