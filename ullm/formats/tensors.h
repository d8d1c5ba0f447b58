// The one registry of a Llama model's tensors: their names in each format, their shapes, and their
// places in a Checkpoint.
#ifndef ULLM_FORMATS_TENSORS_H_
#define ULLM_FORMATS_TENSORS_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/formats/checkpoint.h"

namespace ullm {

enum class Role : uint8_t {
  kEmbedding,
  kAttentionNorm,  // From here to kDown, each layer has one.
  kQuery,
  kKey,
  kValue,
  kOutput,
  kFfnNorm,
  kGate,
  kUp,
  kDown,
  kFinalNorm,
  kClassifier,
};

constexpr bool IsInLayer(Role role) { return role >= Role::kAttentionNorm && role <= Role::kDown; }

constexpr bool IsNorm(Role role) {
  return role == Role::kAttentionNorm || role == Role::kFfnNorm || role == Role::kFinalNorm;
}

struct Slot {
  Role role;
  size_t layer = 0;
};

enum class Naming : uint8_t { kGguf, kHuggingFace };

// In the order of the forward pass. A tied classifier has no slot.
std::vector<Slot> SlotsOf(const Shape& shape, bool tied);

std::string NameOf(Slot slot, Naming naming);

// A matrix of the role's rows and columns, with no data yet.
Matrix OutlineOf(Role role, const Shape& shape);

const Matrix& WeightsOf(const Checkpoint& checkpoint, Slot slot);
Matrix& WeightsOf(Checkpoint& checkpoint, Slot slot);

// An entry in a GGUF's or a safetensors file's list of tensors. Its data lies inside the file.
struct StoredTensor {
  std::string name;
  std::vector<uint64_t> extents;  // Slowest first.
  TensorType type = TensorType::kF32;
  Bytes data;
};

// Tensors by name. Making one refuses names that repeat and data that overlaps.
class TensorIndex {
 public:
  explicit TensorIndex(std::vector<StoredTensor> tensors);

  const StoredTensor* Find(std::string_view name) const;
  const StoredTensor& Get(std::string_view name) const;  // A missing one is an Error.

  // Points the matrices of `checkpoint`, which has its shape and order, at these tensors. Returns
  // the names of those left over.
  std::vector<std::string_view> Bind(Checkpoint& checkpoint, Naming naming, bool tied) const;

 private:
  std::vector<StoredTensor> tensors_;  // Sorted by name.
};

// `outline` with the tensor's type and data, if their shapes agree.
Matrix ViewOf(const StoredTensor& tensor, Matrix outline, ByteOrder order);

// Refuses a model for having a tensor that the forward pass would leave out.
[[noreturn]] void RefuseTensor(std::string_view name);

}  // namespace ullm

#endif  // ULLM_FORMATS_TENSORS_H_
