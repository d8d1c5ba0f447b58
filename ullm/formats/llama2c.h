// llama2.c's files. A checkpoint is v0, which has no magic number, v1, or the int8 v2. A
// tokenizer.bin has the longest piece's length, then each piece's score, length and text.
#ifndef ULLM_FORMATS_LLAMA2C_H_
#define ULLM_FORMATS_LLAMA2C_H_

#include <vector>

#include "ullm/base/bytes.h"
#include "ullm/base/file.h"
#include "ullm/formats/checkpoint.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

// True for a damaged checkpoint too, so that reading it can say what is wrong.
bool LooksLikeLlama2c(Bytes file);

// The result has no vocabulary.
Checkpoint ReadLlama2c(const Blob& file);

// Writes the same checkpoint in the other byte order, or nothing at all if it is damaged.
void SwapLlama2c(Bytes file, const Sink& sink);

bool LooksLikeTokenizerBin(Bytes file);
Vocabulary ReadTokenizerBin(Bytes file);

// A llama2.c tokenizer.bin in the other byte order. Throws if it is damaged.
std::vector<std::byte> SwapTokenizerBin(Bytes file);

}  // namespace ullm

#endif  // ULLM_FORMATS_LLAMA2C_H_
