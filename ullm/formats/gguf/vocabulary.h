// A Vocabulary to and from a GGUF's "tokenizer." keys.
#ifndef ULLM_FORMATS_GGUF_VOCABULARY_H_
#define ULLM_FORMATS_GGUF_VOCABULARY_H_

#include <memory>

#include "ullm/formats/gguf/container.h"
#include "ullm/formats/gguf/metadata.h"
#include "ullm/text/vocabulary.h"

namespace ullm::gguf {

bool HasVocabulary(const Container& file);

// The pieces are views into the file, which `owner` keeps alive.
Vocabulary ReadVocabulary(const Container& file, std::shared_ptr<const void> owner);

// llama.cpp wants a piece for each of the embedding's `rows`, so spare rows get unused ones.
void WriteVocabulary(const Vocabulary& vocabulary, size_t rows, Metadata& metadata);

}  // namespace ullm::gguf

#endif  // ULLM_FORMATS_GGUF_VOCABULARY_H_
