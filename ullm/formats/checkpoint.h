// A model's settings and views of its weights, in no particular format. Readers validate before
// they return one: every matrix has the shape given here, and lies in memory that `owners` holds.
#ifndef ULLM_FORMATS_CHECKPOINT_H_
#define ULLM_FORMATS_CHECKPOINT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/base/file.h"
#include "ullm/tensor/matrix.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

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

struct LayerConfig {
  LayerRope rope = LayerRope::kGlobal;
  size_t window = 0;  // Position p attends to the positions in (p - window, p]. 0: to all up to p.

  bool operator==(const LayerConfig&) const = default;
};

enum class Activation : uint8_t { kSilu, kGeluTanh };

struct Scales {
  float embedding = 1;             // Multiplies a token's embedding, but not a tied classifier.
  std::optional<float> attention;  // Multiplies the scores. Unset: 1 / sqrt(head_size).
  float residual = 1;              // Multiplies each branch as it is added to the residual.
  float logit_divisor = 1;
};

struct LayerWeights {
  Matrix attention_norm;  // [1, dim]
  Matrix query;           // [query_width, dim]
  Matrix key;             // [kv_width, dim]
  Matrix value;           // [kv_width, dim]
  Matrix output;          // [dim, query_width]
  Matrix ffn_norm;        // [1, dim]
  Matrix gate;            // [hidden, dim]
  Matrix up;              // [hidden, dim]
  Matrix down;            // [dim, hidden]

  // Optional: `data` is null in a model without them. Q and K get the bias, the norm, then RoPE.
  Matrix query_bias;           // [1, query_width]
  Matrix key_bias;             // [1, kv_width]
  Matrix value_bias;           // [1, kv_width]
  Matrix query_norm;           // [1, head_size]; an RMSNorm of each head
  Matrix key_norm;             // [1, head_size]
  Matrix post_attention_norm;  // [1, dim]; an RMSNorm of the branch's output
  Matrix post_ffn_norm;        // [1, dim]

  LayerConfig config;
};

struct Checkpoint {
  std::string format;  // For people: "GGUF v3", "llama2.c v0".
  std::string name;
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

  std::string path;                // As it was given. Empty for a model that was made in memory.
  std::vector<std::string> files;  // All that it was read from; first those of `owners`.
  std::string tokenizer_path;      // Empty if the vocabulary is the model's own.
  std::vector<Bytes> gguf;         // The GGUF, or its parts in order, for conversion to copy from.
  std::vector<std::string> warnings;  // For the program to print. Each names its file.

  std::vector<Blob> owners;

  bool tied() const { return classifier.data == embedding.data; }
};

}  // namespace ullm

#endif  // ULLM_FORMATS_CHECKPOINT_H_
