// What a GGUF's keys and tensors mean: a model and a vocabulary. Errors do not name the file.
#ifndef ULLM_FORMATS_GGUF_MODEL_H_
#define ULLM_FORMATS_GGUF_MODEL_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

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

}  // namespace ullm::gguf

#endif  // ULLM_FORMATS_GGUF_MODEL_H_
