// Plans the GGUF v3 that a checkpoint converts to, and writes it a few rows at a time. The bytes
// are the same on every CPU.
#ifndef ULLM_FORMATS_GGUF_WRITE_H_
#define ULLM_FORMATS_GGUF_WRITE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ullm/base/bytes.h"
#include "ullm/formats/checkpoint.h"
#include "ullm/formats/gguf/container.h"

namespace ullm::gguf {

struct ConvertOptions {
  std::optional<TensorType> type;  // One that has an encoder. Unset: each tensor keeps its own.
  ByteOrder order = ByteOrder::kLittle;

  // If set, it chooses the type of each matrix in place of `type`, and the plan's tensors are in
  // the order of the forward pass. It is asked once for each. Norms and biases are always F32.
  std::function<TensorType(TensorId)> choose_type = nullptr;

  Bytes acceleration = {};  // If not empty, it replaces any that the checkpoint has.
};

struct PlannedTensor {
  std::string name;
  std::vector<uint64_t> extents;  // Slowest first.
  Matrix source;
  TensorType type;
  bool fell_back = false;  // Its rows are not whole blocks of the type that it should have had.
  size_t interleaved_head = 0;  // If not 0, each head of this many rows has its halves interleaved.
  std::optional<TensorId> id = std::nullopt;  // Unset for a tensor that is not one of the weights.
  std::shared_ptr<const void> owner = nullptr;  // Holds `source`, if the checkpoint does not.
};

// Holds views into the checkpoint that it was made from.
struct Plan {
  ByteOrder order;
  size_t alignment;
  Metadata metadata;
  std::vector<PlannedTensor> tensors;
};

// The type of a matrix when there is no `choose_type`.
TensorType DefaultType(Role role, TensorType stored, std::optional<TensorType> asked);

Plan PlanConversion(const Checkpoint& checkpoint, const ConvertOptions& options);

uint64_t SizeOf(const Plan& plan);

// Gives the weights to write in place of a tensor's source. They must last until the next call.
using Substitute = std::function<Matrix(const PlannedTensor& tensor)>;

// A weight that its new type cannot hold is an Error, with Fault::kNumeric.
void Write(const Plan& plan, const Sink& sink, const Substitute& substitute = {});

// Fails on a weight as Write would, without writing.
void RequireEncodable(const Plan& plan);

}  // namespace ullm::gguf

#endif  // ULLM_FORMATS_GGUF_WRITE_H_
