#include "tools/ullm/census.h"

#include <algorithm>

#include "ullm/formats/tensors.h"
#include "ullm/tensor/type.h"
#include "ullm/text/utf8.h"

namespace ullm::cli {
namespace {

void Add(Tally& tally, const Matrix& matrix) {
  ++tally.tensors;
  tally.weights += uint64_t{matrix.rows} * matrix.columns;
  tally.bytes += StorageBytes(matrix);
}

// A name from a file must not drive the terminal, or take more than its line.
std::string Harmless(std::string_view name) {
  Utf8Stream stream;
  std::string text = stream.Push(name.substr(0, name.find('\n')));
  return text + stream.Finish();
}

}  // namespace

Census TakeCensus(const Checkpoint& checkpoint) {
  Census census;
  census.name = Harmless(checkpoint.name);
  for (const TypeInfo& info : AllTypes()) census.types.push_back({info.type});
  for (const Slot slot : SlotsOf(checkpoint.shape, checkpoint.tied())) {
    const Matrix& matrix = WeightsOf(checkpoint, slot);
    Add(census.types[static_cast<size_t>(matrix.type)], matrix);
    Add(census.total, matrix);
  }
  std::erase_if(census.types, [](const Tally& tally) { return tally.tensors == 0; });
  std::ranges::stable_sort(census.types, std::ranges::greater(), &Tally::bytes);

  // Unless it is the classifier too, a token reads only its own row of the embedding.
  const uint64_t embedding = StorageBytes(checkpoint.embedding);
  census.token_bytes = census.total.bytes;
  if (!checkpoint.tied()) census.token_bytes -= embedding - embedding / checkpoint.shape.vocab;
  return census;
}

}  // namespace ullm::cli
