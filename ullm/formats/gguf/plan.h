// What goes into the GGUF made from a checkpoint. write.h then lays it out.
#ifndef ULLM_FORMATS_GGUF_PLAN_H_
#define ULLM_FORMATS_GGUF_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ullm/formats/checkpoint.h"
#include "ullm/formats/gguf/metadata.h"

namespace ullm::gguf {

struct ConvertOptions {
  std::optional<TensorType> type;  // One that has an encoder. Unset: each tensor keeps its own.
  ByteOrder order = ByteOrder::kLittle;
};

struct PlannedTensor {
  std::string name;
  std::vector<uint64_t> extents;  // Slowest first.
  Matrix source;
  TensorType type;
  bool fell_back = false;  // Its rows are not whole blocks of the type that it should have had.
  size_t interleaved_head = 0;  // If not 0, each head of this many rows has its halves interleaved.
};

// Holds views into the checkpoint that it was made from.
struct Plan {
  ByteOrder order;
  size_t alignment;
  Metadata metadata;
  std::vector<PlannedTensor> tensors;
};

Plan PlanConversion(const Checkpoint& checkpoint, const ConvertOptions& options);

}  // namespace ullm::gguf

#endif  // ULLM_FORMATS_GGUF_PLAN_H_
