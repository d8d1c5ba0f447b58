// Vocabularies that come in files of their own.
#ifndef ULLM_FORMATS_VOCABULARY_READ_H_
#define ULLM_FORMATS_VOCABULARY_READ_H_

#include <cstddef>
#include <string>
#include <vector>

#include "ullm/base/byte_order.h"
#include "ullm/base/file.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

// A tokenizer.bin, a tokenizer.model or a tokenizer.json, recognised by content, and validated.
Vocabulary ReadTokenizer(const Blob& file);
Vocabulary ReadTokenizerFile(const std::string& path);  // Errors name the file.

// Whether a Hugging Face folder has a tokenizer.model or a tokenizer.json.
bool HasVocabulary(const std::string& folder);

// A Hugging Face folder's tokenizer, with its special tokens and chat template, and validated.
// The ids in config.json and generation_config.json are left to the caller. Errors name the file.
Vocabulary ReadFolderVocabulary(const std::string& folder);

// Throws unless the special ids are in range and vocabulary.h's limits hold.
void Validate(const Vocabulary& vocabulary);

// A llama2.c tokenizer.bin in the other byte order. Throws if it is damaged.
std::vector<std::byte> SwapTokenizerBin(Bytes file);

}  // namespace ullm

#endif  // ULLM_FORMATS_VOCABULARY_READ_H_
