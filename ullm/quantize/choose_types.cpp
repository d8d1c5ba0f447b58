#include "ullm/quantize/choose_types.h"

#include <algorithm>
#include <array>
#include <limits>

#include "ullm/formats/gguf/write.h"
#include "ullm/quantize/calibrator.h"
#include "ullm/tensor/type.h"

namespace ullm {
namespace {

using enum TensorType;

// Smallest first. A G5 multiplies by each faster than its bus delivers it, so the file's size alone
// decides the speed. That is not so for Q3_K. Q4_0 is never better than IQ4_NL, at the same size.
constexpr std::array kFittedTypes = {kIq4Xs, kIq4Nl, kQ4K, kQ4_1, kQ5_0,
                                     kQ5K,   kQ5_1,  kQ6K, kQ8_0, kF16};

std::vector<TensorType> TypesFor(const Matrix& matrix, std::optional<TensorType> fixed) {
  std::vector<TensorType> types(kFittedTypes.begin(), kFittedTypes.end());
  if (fixed) types = {FitToRows(*fixed, matrix.columns)};
  std::erase_if(types,
                [&](TensorType type) { return matrix.columns % InfoOf(type).block_values != 0; });
  return types.empty() ? std::vector{kF16} : types;
}

uint64_t SmallestBytes(const MatrixOptions& matrix) {
  return std::ranges::min(matrix.options, {}, &TypeOption::bytes).bytes;
}

uint64_t SmallestBytes(std::span<const MatrixOptions> matrices) {
  uint64_t sum = 0;
  for (const MatrixOptions& matrix : matrices) sum += SmallestBytes(matrix);
  return sum;
}

}  // namespace

TensorType FitToRows(TensorType type, size_t columns) {
  const size_t block = InfoOf(type).block_values;
  if (columns % block == 0 || block == InfoOf(kQ8_0).block_values) return type;
  if (type == kQ6K) return kQ8_0;
  return type == kQ5K ? kQ5_0 : kIq4Nl;
}

std::vector<size_t> ChooseWithin(std::span<const MatrixOptions> matrices, uint64_t bytes) {
  // Dynamic programming over the bytes beyond the smallest choice. They are counted in units, and
  // each option's are rounded up, so the result always fits.
  constexpr uint64_t kMostUnits = 1 << 15;
  const uint64_t spare = bytes - SmallestBytes(matrices);
  const uint64_t unit = spare / kMostUnits + 1;
  const auto capacity = static_cast<size_t>(spare / unit);
  const auto units = [&](const MatrixOptions& matrix, size_t option) {
    const uint64_t extra = matrix.options[option].bytes - SmallestBytes(matrix);
    return static_cast<size_t>(std::min((extra + unit - 1) / unit, kMostUnits));
  };

  std::vector<double> least(capacity + 1);  // The loss of the matrices so far, in so many units.
  std::vector<std::vector<uint8_t>> best;
  for (const MatrixOptions& matrix : matrices) {
    std::vector<double> next(least.size(), std::numeric_limits<double>::infinity());
    std::vector<uint8_t>& chosen = best.emplace_back(least.size());
    for (size_t option = 0; option < matrix.options.size(); ++option) {
      const size_t cost = units(matrix, option);
      for (size_t used = cost; used <= capacity; ++used) {
        const double loss = least[used - cost] + matrix.options[option].loss;
        if (loss >= next[used]) continue;
        next[used] = loss;
        chosen[used] = static_cast<uint8_t>(option);
      }
    }
    least = std::move(next);
  }

  std::vector<size_t> choices(matrices.size());
  for (size_t i = matrices.size(), left = capacity; i-- > 0;) {
    choices[i] = best[i][left];
    left -= units(matrices[i], choices[i]);
  }
  return choices;
}

SizeFitter::SizeFitter(const Model& model, ByteOrder order, uint64_t file_bytes,
                       std::optional<TensorType> embedding_type)
    : model_(model), order_(order) {
  const size_t alignment = gguf::PlanConversion(model.checkpoint(), {}).alignment;
  for (const TensorId slot : Calibrator::Order(model.checkpoint())) {
    const Matrix& matrix = WeightsOf(model.checkpoint(), slot);
    matrices_.push_back({slot, {}});
    for (const TensorType type :
         TypesFor(matrix, IsInLayer(slot.role) ? std::nullopt : embedding_type)) {
      const uint64_t bytes = StorageBytes(type, uint64_t{matrix.rows} * matrix.columns);
      matrices_.back().options.push_back({type, bytes + -bytes % alignment});
    }
  }
  const uint64_t smallest = gguf::SizeOf(Smallest());
  if (smallest > file_bytes) {
    constexpr uint64_t kHundredthOfAMegabyte = 10'000;
    const uint64_t least = (smallest - 1) / kHundredthOfAMegabyte + 1;
    Fail(Fault::kArgument, "this model needs a size of at least {}.{:02} MB", least / 100,
         least % 100);
  }
  matrix_bytes_ = file_bytes - smallest + SmallestBytes(matrices_);
}

gguf::Plan SizeFitter::Fit(const SessionOptions& options, std::span<const TokenSequence> text,
                           const WorkProgress& on_progress) {
  MeasureLosses(model_, options, text, matrices_, on_progress);
  return PlanWith(ChooseWithin(matrices_, matrix_bytes_));
}

gguf::Plan SizeFitter::PlanWith(std::span<const size_t> choices) const {
  const auto choose = [&](TensorId slot) {
    const auto matrix = std::ranges::find(matrices_, slot, &MatrixOptions::slot);
    return matrix->options[choices[static_cast<size_t>(matrix - matrices_.begin())]].type;
  };
  return gguf::PlanConversion(model_.checkpoint(), {std::nullopt, order_, choose});
}

}  // namespace ullm
