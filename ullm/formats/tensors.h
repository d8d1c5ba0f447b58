// The table of a model's tensors: their names in each format, their shapes, and their places in a
// Checkpoint.
#ifndef ULLM_FORMATS_TENSORS_H_
#define ULLM_FORMATS_TENSORS_H_

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/formats/checkpoint.h"

namespace ullm {

// In the order of the forward pass.
enum class Role : uint8_t {
  kEmbedding,
  kAttentionNorm,
  kQuery,
  kKey,
  kValue,
  kQueryBias,
  kKeyBias,
  kValueBias,
  kQueryNorm,
  kKeyNorm,
  kOutput,
  kPostAttentionNorm,
  kFfnNorm,
  kGate,
  kUp,
  kDown,
  kPostFfnNorm,
  kFinalNorm,
  kClassifier,
};

class RoleSet {
 public:
  constexpr RoleSet() = default;
  constexpr RoleSet(std::initializer_list<Role> roles) {
    for (const Role role : roles) bits_ |= uint32_t{1} << static_cast<unsigned>(role);
  }
  constexpr bool contains(Role role) const { return (bits_ & RoleSet{role}.bits_) != 0; }
  constexpr RoleSet operator|(RoleSet other) const {
    other.bits_ |= bits_;
    return other;
  }

 private:
  uint32_t bits_ = 0;
};

inline constexpr RoleSet kQkvBiases = {Role::kQueryBias, Role::kKeyBias, Role::kValueBias};
inline constexpr RoleSet kHeadNorms = {Role::kQueryNorm, Role::kKeyNorm};
inline constexpr RoleSet kPostNorms = {Role::kPostAttentionNorm, Role::kPostFfnNorm};
inline constexpr RoleSet kOptionalRoles = kQkvBiases | kHeadNorms | kPostNorms;

constexpr bool IsInLayer(Role role) { return role > Role::kEmbedding && role < Role::kFinalNorm; }

constexpr bool IsNorm(Role role) {
  return (RoleSet{Role::kAttentionNorm, Role::kFfnNorm, Role::kFinalNorm} | kHeadNorms | kPostNorms)
      .contains(role);
}

constexpr bool IsVector(Role role) { return IsNorm(role) || kQkvBiases.contains(role); }

struct Slot {
  Role role;
  size_t layer = 0;

  bool operator==(const Slot&) const = default;
};

enum class Naming : uint8_t { kGguf, kHuggingFace };

// In the order of the forward pass. A tied classifier has no slot.
std::vector<Slot> SlotsOf(const Shape& shape, bool tied, RoleSet optional = {});
std::vector<Slot> SlotsOf(const Checkpoint& checkpoint);  // All that it has.

// `optional` are the optional roles that the model has.
std::string NameOf(Slot slot, Naming naming, RoleSet optional = {});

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
  std::vector<std::string_view> Bind(Checkpoint& checkpoint, Naming naming, bool tied,
                                     RoleSet optional) const;

 private:
  std::vector<StoredTensor> tensors_;  // Sorted by name.
};

void RequireShape(const StoredTensor& tensor, size_t rows, size_t columns);

// `outline` with the tensor's type and data, if their shapes agree.
Matrix ViewOf(const StoredTensor& tensor, Matrix outline, ByteOrder order);

// Refuses a model for having a tensor that the forward pass would leave out.
[[noreturn]] void RefuseTensor(std::string_view name);

}  // namespace ullm

#endif  // ULLM_FORMATS_TENSORS_H_
