#include "tools/ullm/common/weight_stats.h"

#include <algorithm>

#include "ullm/base/utf8.h"
#include "ullm/formats/checkpoint.h"
#include "ullm/tensor/type.h"

namespace ullm::cli {
namespace {

void Add(TypeStats& counts, const Matrix& matrix) {
  ++counts.tensors;
  counts.weights += uint64_t{matrix.rows} * matrix.columns;
  counts.bytes += StorageBytes(matrix);
}

}  // namespace

WeightStats CountWeights(const Checkpoint& checkpoint) {
  WeightStats stats;
  stats.name = PrintableText(checkpoint.name.substr(0, checkpoint.name.find('\n')));
  for (const TypeInfo& info : AllTypes()) stats.types.push_back({info.type});
  for (const TensorId slot : TensorsOf(checkpoint)) {
    const Matrix& matrix = WeightsOf(checkpoint, slot);
    Add(stats.types[static_cast<size_t>(matrix.type)], matrix);
    Add(stats.total, matrix);
  }
  std::erase_if(stats.types, [](const TypeStats& counts) { return counts.tensors == 0; });
  std::ranges::stable_sort(stats.types, std::ranges::greater(), &TypeStats::bytes);

  // Unless it is the classifier too, a token reads only its own row of the embedding.
  const uint64_t embedding = StorageBytes(checkpoint.embedding);
  stats.token_bytes = stats.total.bytes;
  if (!checkpoint.tied()) stats.token_bytes -= embedding - embedding / checkpoint.shape.vocab;
  return stats;
}

}  // namespace ullm::cli
