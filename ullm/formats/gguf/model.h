// What a GGUF's keys and tensors mean: a model and a vocabulary. Errors do not name the file.
#ifndef ULLM_FORMATS_GGUF_MODEL_H_
#define ULLM_FORMATS_GGUF_MODEL_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ullm/base/bytes.h"
#include "ullm/formats/architecture.h"
#include "ullm/formats/checkpoint.h"
#include "ullm/formats/gguf/container.h"

namespace ullm::gguf {

// llama-gguf-split writes NAME-00001-of-00003.gguf and so on. The first part has the keys, and each
// has some of the tensors. If `path` is named as a part, this lists them all; if not, only `path`.
std::vector<std::string> PartPaths(const std::string& path);

// Throws unless `part` is the one at `index` of the GGUF whose first part is `first`, and is whole.
void RequirePart(Bytes part, size_t index, Bytes first);

// From one file, or from parts that have passed RequirePart(). If it has no vocabulary, or
// `with_vocabulary` is false, the result has no pieces.
Checkpoint ReadCheckpoint(std::span<const Blob> parts, bool with_vocabulary = true);

// Settings that GGUF has no key for are an Error.
void WriteSettings(const Checkpoint& checkpoint, Metadata& metadata);

// The attention scale that llama.cpp gives a model whose architecture has no key for it.
float ImpliedAttentionScale(const Architecture& architecture, const Shape& shape);

// Of any architecture. The pieces are views into the file, which `owner` keeps alive.
Vocabulary ReadVocabulary(const Container& file, std::shared_ptr<const void> owner);

// llama.cpp wants a piece for each of the embedding's `rows`, so spare rows get unused ones.
void WriteVocabulary(const Vocabulary& vocabulary, size_t rows, Metadata& metadata);

// write.cpp plans the GGUF v3 that a checkpoint converts to, and writes it a few rows at a time.
// The bytes are the same on every CPU.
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

// Gives a matrix its own type, or one that has an encoder. Norms and biases are always F32.
using ChooseType = std::function<TensorType(TensorId)>;

// Without `choose`, each tensor keeps its type. Any `tables` replace the checkpoint's Acceleration.
Plan PlanConversion(const Checkpoint& checkpoint, ByteOrder order, const ChooseType& choose = {},
                    Bytes tables = {});

uint64_t SizeOf(const Plan& plan);

// Gives the weights to write in place of a tensor's source. They must last until the next call.
using Substitute = std::function<Matrix(const PlannedTensor& tensor)>;

// A weight that its new type cannot hold is an Error, with Fault::kNumeric.
void Write(const Plan& plan, const Sink& sink, const Substitute& substitute = {});

// Fails on a weight as Write would, without writing.
void RequireEncodable(const Plan& plan);

}  // namespace ullm::gguf

#endif  // ULLM_FORMATS_GGUF_MODEL_H_
