#include "ullm/quantize/gptq.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "ullm/tensor/encode_search.h"
#include "ullm/tensor/type.h"

namespace ullm {
namespace {

constexpr size_t kPanel = Feedback::kPanel;
constexpr size_t kTileRows = Workers::kTileRows;
static_assert(kPanel == kLargestGroup);

// One thread's rows. They go through the panels together, so that feedback is a matrix product.
class Tile {
 public:
  Tile(const Feedback& feedback, const Grid& grid)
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
  void Round(const Workers& workers, Task task, std::span<float> losses) {
    for (size_t first = 0; first < values_.width(); first += kPanel) {
      workers.Multiply(task, {errors_[0], losses.size(), errors_.stride()},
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

QuantizedMatrix QuantizeWithFeedback(const Workers& workers, const Matrix& source,
                                     const Feedback& feedback, TensorType type, size_t step,
                                     const WorkProgress& on_rows) {
  Matrix matrix = {.type = type, .rows = DivideUp(source.rows, step), .columns = source.columns};
  Buffer<std::byte> storage(StorageBytes(matrix));
  matrix.data = storage.data();
  std::vector<float> losses(matrix.rows);

  const auto threads = static_cast<size_t>(workers.pool.threads());
  std::vector<Tile> tiles;
  while (tiles.size() < threads) tiles.emplace_back(feedback, *GridOf(type));

  for (size_t done = 0; done < matrix.rows;) {
    const size_t count = std::min(matrix.rows - done, 2 * threads * kTileRows);
    workers.pool.ParallelFor(uint64_t{count} * matrix.columns * kPanel * kPanel, [&](Task task) {
      Tile& tile = tiles[task.index];
      const Range mine = task.Slice({0, count}, kTileRows);
      for (size_t top = done + mine.begin; top < done + mine.end; top += kTileRows) {
        const size_t rows = std::min(kTileRows, matrix.rows - top);
        for (size_t row = 0; row < rows; ++row) tile.Load(row, source, (top + row) * step);
        tile.Round(workers, task, std::span(losses).subspan(top, rows));
        for (size_t row = 0; row < rows; ++row) {
          tile.Store(row, matrix, storage.data() + (top + row) * RowBytes(matrix));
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
