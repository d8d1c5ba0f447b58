// What a GGUF's keys and tensors mean. Errors leave the file's name to the caller.
#ifndef ULLM_FORMATS_GGUF_READ_H_
#define ULLM_FORMATS_GGUF_READ_H_

#include "ullm/base/file.h"
#include "ullm/formats/checkpoint.h"

namespace ullm::gguf {

bool HasMagic(Bytes file);

// If the file has no vocabulary, the result has no pieces. `with_vocabulary` = false skips it.
Checkpoint ReadCheckpoint(const Blob& file, bool with_vocabulary = true);

// Whatever the architecture, and with or without tensors. Having none is an Error.
Vocabulary ReadVocabulary(const Blob& file);

}  // namespace ullm::gguf

#endif  // ULLM_FORMATS_GGUF_READ_H_
