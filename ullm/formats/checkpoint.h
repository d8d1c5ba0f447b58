// A model's settings and views of its weights, in no particular format, and the table of its
// tensors. Readers validate before they return a Checkpoint: every matrix has the shape of its
// role, and lies in memory that `owners` holds.
#ifndef ULLM_FORMATS_CHECKPOINT_H_
#define ULLM_FORMATS_CHECKPOINT_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ullm/base/file.h"
#include "ullm/tensor/type.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

// What `convert --accelerate` learns from a model: a narrow copy of its classifier, and a table of
// phrases. A GGUF holds both in one array of bytes, which docs/quantizing.md describes.

// How often `token` followed the last few tokens of a text, in sixteenths. The tokens that a phrase
// does not list are counted together, under an id that no token has.
struct Phrase {
  static constexpr size_t kLongest = 4;
  static constexpr size_t kBytes = 10;
  static constexpr float kUnit = 1.0F / 16;

  // Those of the phrases that `text` ends with, the shortest first.
  static std::vector<uint32_t> HashesAtEnd(std::span<const Token> text);

  uint32_t hash;
  uint32_t token;
  uint16_t count;
};

struct Acceleration {
  // For a hidden state h, the logits are roughly narrow . (projection . (h - mean)) + bias, plus a
  // constant. Up to about `list_rows` of the best are then worked out in full.
  Matrix mean;        // [1, dim], F32
  Matrix projection;  // [rank, dim], F16
  Matrix bias;        // [1, vocab], F32
  Matrix narrow;      // [vocab, rank], Q4_0
  size_t list_rows = 0;

  Bytes phrases;  // In order of hash. They are not checked, since they only make guesses.
  size_t bytes = 0;
  std::shared_ptr<const void> owner;

  size_t rank() const { return projection.rows; }  // 0: there is no shortlist.
  size_t phrase_count() const { return phrases.size() / Phrase::kBytes; }
  Phrase phrase(size_t index) const;
};

// The result holds views into `bytes`. Damage, or an unknown version, is an Error.
Acceleration ReadAcceleration(Bytes bytes, size_t dim, size_t vocab);

// `matrices` are the four of Acceleration, little-endian and end to end.
std::vector<std::byte> WriteAcceleration(size_t rank, size_t list_rows, Bytes matrices,
                                         std::span<const Phrase> phrases);

struct Shape {
  size_t dim = 0;
  size_t hidden = 0;
  size_t layers = 0;
  size_t heads = 0;
  size_t kv_heads = 0;   // Divides `heads`.
  size_t head_size = 0;  // Even; not always dim / heads.
  size_t vocab = 0;      // Rows of the embedding, which may outnumber the pieces.
  size_t context = 0;    // The longest that the model was trained for.

  size_t query_width() const { return heads * head_size; }
  size_t kv_width() const { return kv_heads * head_size; }
  void Check(Token token) const;  // An Error unless it has a row.
};

// Which two elements of a head turn together.
enum class RopePairing : uint8_t {
  kAdjacent,  // 2j and 2j + 1: llama2.c and GGUF.
  kHalves,    // j and j + head_size / 2: Hugging Face.
};

// Pair j at position p turns by p * base^(-2j / head_size) / linear_factor / divisors[j].
struct Rope {
  RopePairing pairing = RopePairing::kAdjacent;
  float base = 10000;
  float linear_factor = 1;
  std::vector<float> divisors;  // Empty, or one for each pair.
};

enum class LayerRope : uint8_t {
  kGlobal,  // Checkpoint::rope
  kLocal,   // Checkpoint::local_rope
  kNone,
};

// A convolution mixes each channel of a token with that of the two before it.
inline constexpr size_t kConvTaps = 3;

struct LayerConfig {
  LayerRope rope = LayerRope::kGlobal;
  size_t window = 0;  // Position p attends to the positions in (p - window, p]. 0: to all up to p.
  bool convolution = false;  // It has a short convolution in place of attention.

  bool operator==(const LayerConfig&) const = default;
};

enum class Activation : uint8_t { kSilu, kGeluTanh };

struct Scales {
  float embedding = 1;             // Multiplies a token's embedding, but not a tied classifier.
  std::optional<float> attention;  // Multiplies the scores. Unset: 1 / sqrt(head_size).
  float residual = 1;              // Multiplies each branch as it is added to the residual.
  float logit_divisor = 1;
};

// In the order of the forward pass. checkpoint.cpp gives their shapes.
enum class Role : uint8_t {
  kEmbedding,
  kAttentionNorm,
  // A convolution layer has these three in place of those from kQuery to kOutput.
  kConvInput,
  kConvKernel,  // The oldest token's weight first.
  kConvOutput,
  kQuery,
  kKey,
  kValue,
  kQueryBias,  // Q and K get the bias, the norm, then RoPE.
  kKeyBias,
  kValueBias,
  kQueryNorm,  // An RMSNorm of each head.
  kKeyNorm,
  kOutput,
  kPostAttentionNorm,  // An RMSNorm of the branch's output.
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
inline constexpr RoleSet kConvolution = {Role::kConvInput, Role::kConvKernel, Role::kConvOutput};
inline constexpr RoleSet kOptionalRoles = kQkvBiases | kHeadNorms | kPostNorms;

constexpr bool IsInLayer(Role role) { return role > Role::kEmbedding && role < Role::kFinalNorm; }

constexpr bool IsNorm(Role role) {
  return (RoleSet{Role::kAttentionNorm, Role::kFfnNorm, Role::kFinalNorm} | kHeadNorms | kPostNorms)
      .contains(role);
}

// Whether it is applied element by element. These are small, and are never quantised.
constexpr bool IsVector(Role role) {
  return IsNorm(role) || kQkvBiases.contains(role) || role == Role::kConvKernel;
}

struct TensorId {
  Role role;
  size_t layer = 0;

  bool operator==(const TensorId&) const = default;
};

template <class T>
struct ByRole {
  T& operator[](Role role) { return all[static_cast<size_t>(role)]; }
  const T& operator[](Role role) const { return all[static_cast<size_t>(role)]; }

  std::array<T, static_cast<size_t>(Role::kClassifier) + 1> all{};
};

// The `data` of a role that the layer lacks is null.
struct LayerWeights : ByRole<Matrix> {
  LayerConfig config;
};

struct Checkpoint {
  std::string format;  // For people: "GGUF v3", "llama2.c v0".
  std::string name;
  std::string license;  // "apache-2.0", from a model card. A GGUF's is copied with its keys.
  std::string_view architecture = "llama";  // GGUF's name for it. The forward pass ignores it.
  ByteOrder order = ByteOrder::kLittle;

  Shape shape;
  Rope rope;
  Rope local_rope;  // Has the pairing of `rope`, if any layer uses it.
  Activation activation = Activation::kSilu;
  Scales scales;
  float norm_epsilon = 1e-5F;
  float gain_offset = 0;  // Added to the stored gains of every norm.

  Matrix embedding;  // [vocab, dim]
  std::vector<LayerWeights> layers;
  Matrix final_norm;  // [1, dim]
  Matrix classifier;  // [vocab, dim]; the embedding again when they are tied.

  Vocabulary vocabulary;
  Acceleration acceleration;  // Empty unless the file was made with it.

  std::string path;                // As it was given. Empty for a model that was made in memory.
  std::vector<std::string> files;  // All that it was read from; first those of `owners`.
  std::string tokenizer_path;      // Empty if the vocabulary is the model's own.
  std::vector<Bytes> gguf;         // The GGUF, or its parts in order, for conversion to copy from.
  std::vector<std::string> warnings;  // For the program to print. Each names its file.

  std::vector<Blob> owners;

  const Matrix& operator[](TensorId id) const;
  Matrix& operator[](TensorId id) { return const_cast<Matrix&>(std::as_const(*this)[id]); }
  size_t widest_window() const;  // 0 if no layer has one.
  bool tied() const { return classifier.data == embedding.data; }
};

enum class Naming : uint8_t { kGguf, kHuggingFace };

// In the order of the forward pass. A tied classifier is left out. The `outline` needs only its
// layers' configs.
std::vector<TensorId> TensorsOf(const Checkpoint& outline, bool tied, RoleSet optional);
std::vector<TensorId> TensorsOf(const Checkpoint& checkpoint);  // All that it has.

// `optional` are the optional roles that the model has.
std::string NameOf(TensorId id, Naming naming, RoleSet optional = {});

// A matrix of the role's rows and columns, with no data yet.
Matrix OutlineOf(Role role, const Shape& shape);

// An entry in a GGUF's or a safetensors file's list of tensors. Its data lies inside the file.
struct StoredTensor {
  std::string name;
  std::vector<uint64_t> extents;  // Slowest first.
  TensorType type = TensorType::kF32;
  Bytes data;

  uint64_t bytes() const;  // That the extents call for.
};

// Tensors by name. Making one refuses names that repeat and data that overlaps.
class TensorIndex {
 public:
  explicit TensorIndex(std::vector<StoredTensor> tensors);

  const StoredTensor* Find(std::string_view name) const;
  const StoredTensor& Get(std::string_view name) const;  // A missing one is an Error.

  // Points the matrices of `checkpoint`, which has its shape, order and layers, at these tensors.
  // Returns the names of those left over.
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

#endif  // ULLM_FORMATS_CHECKPOINT_H_
