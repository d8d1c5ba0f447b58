// Reads a model from a GGUF. Errors do not name the file.
#ifndef ULLM_FORMATS_GGUF_READ_H_
#define ULLM_FORMATS_GGUF_READ_H_

#include <span>

#include "ullm/base/file.h"
#include "ullm/formats/checkpoint.h"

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

}  // namespace ullm::gguf

#endif  // ULLM_FORMATS_GGUF_READ_H_
