// What a GGUF's keys and tensors mean: a model and a vocabulary. Errors do not name the file.
#ifndef ULLM_FORMATS_GGUF_MODEL_H_
#define ULLM_FORMATS_GGUF_MODEL_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ullm/base/file.h"
#include "ullm/formats/architecture.h"
#include "ullm/formats/checkpoint.h"
#include "ullm/formats/gguf/container.h"
#include "ullm/text/vocabulary.h"

namespace ullm::gguf {

bool HasMagic(Bytes file);

// If the file has no vocabulary, the result has no pieces. `with_vocabulary` = false skips it.
// For a split GGUF, `file` is the first part, and `later_parts` have passed RequirePart().
Checkpoint ReadCheckpoint(const Blob& file, bool with_vocabulary = true,
                          std::span<const Blob> later_parts = {});

// 1 unless it is a part of a split GGUF.
int64_t PartCount(Bytes file);

// Of any architecture, with or without tensors. A file with no vocabulary is an Error.
Vocabulary ReadVocabulary(const Blob& file);

// llama-gguf-split writes NAME-00001-of-00003.gguf and so on. The first part has the keys, and
// each has some of the tensors.
// The paths of all the parts, in order, if `path` is named as one of them. Otherwise, only `path`.
std::vector<std::string> PartPaths(const std::string& path);

// Throws unless `part` is the one at `index` of the GGUF whose first part is `first`, and is whole.
void RequirePart(Bytes part, size_t index, Bytes first);

// Refuses a model that ullm cannot run, by the name of its architecture or of what it uses.
const Architecture& ReadArchitecture(const Container& file);

// A checkpoint with no weights yet.
Checkpoint ReadSettings(const Container& file, const Architecture& architecture,
                        const TensorIndex& tensors);

// Settings that GGUF has no key for are an Error.
void WriteSettings(const Checkpoint& checkpoint, Metadata& metadata);

// The attention scale that llama.cpp gives a model whose architecture has no key for it.
float ImpliedAttentionScale(const Architecture& architecture, const Shape& shape);

bool HasVocabulary(const Container& file);

// The pieces are views into the file, which `owner` keeps alive.
Vocabulary ReadVocabulary(const Container& file, std::shared_ptr<const void> owner);

// llama.cpp wants a piece for each of the embedding's `rows`, so spare rows get unused ones.
void WriteVocabulary(const Vocabulary& vocabulary, size_t rows, Metadata& metadata);

}  // namespace ullm::gguf

#endif  // ULLM_FORMATS_GGUF_MODEL_H_
