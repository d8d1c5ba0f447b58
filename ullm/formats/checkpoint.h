// A model as it lies in its files, in no particular format. Readers validate before they return
// one: every matrix has the shape given here, and lies wholly inside memory that `owners` holds.
#ifndef ULLM_FORMATS_CHECKPOINT_H_
#define ULLM_FORMATS_CHECKPOINT_H_

#include <cstdint>
#include <string>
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
};

struct Checkpoint {
  std::string format;  // For people: "GGUF v3", "llama2.c v0".
  std::string name;
  ByteOrder order = ByteOrder::kLittle;

  Shape shape;
  Rope rope;
  float norm_epsilon = 1e-5F;

  Matrix embedding;  // [vocab, dim]
  std::vector<LayerWeights> layers;
  Matrix final_norm;  // [1, dim]
  Matrix classifier;  // [vocab, dim]; the embedding again when they are tied.

  Vocabulary vocabulary;

  std::string path;                // As it was given. Empty for a model that was made in memory.
  std::vector<std::string> files;  // All that it was read from.
  std::string tokenizer_path;      // Empty if the vocabulary is the model's own.
  Bytes gguf;                      // The whole file if it is a GGUF, for conversion to copy from.

  std::vector<Blob> owners;

  bool tied() const { return classifier.data == embedding.data; }
};

}  // namespace ullm

#endif  // ULLM_FORMATS_CHECKPOINT_H_
