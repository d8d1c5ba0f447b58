// llama2.c's checkpoints: v0, which has no magic number, v1, and the int8 v2.
#ifndef ULLM_FORMATS_LLAMA2C_READ_H_
#define ULLM_FORMATS_LLAMA2C_READ_H_

#include "ullm/base/file.h"
#include "ullm/base/sink.h"
#include "ullm/formats/checkpoint.h"

namespace ullm {

// True for a damaged checkpoint too, so that reading it can say what is wrong.
bool LooksLikeLlama2c(Bytes file);

// The result has no vocabulary.
Checkpoint ReadLlama2c(const Blob& file);

// Writes the same checkpoint in the other byte order, or nothing at all if it is damaged.
void SwapLlama2c(Bytes file, const Sink& sink);

}  // namespace ullm

#endif  // ULLM_FORMATS_LLAMA2C_READ_H_
