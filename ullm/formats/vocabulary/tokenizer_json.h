// Hugging Face's tokenizer.json, for byte-level BPE and for SentencePiece converted to it.
#ifndef ULLM_FORMATS_VOCABULARY_TOKENIZER_JSON_H_
#define ULLM_FORMATS_VOCABULARY_TOKENIZER_JSON_H_

#include "ullm/base/byte_order.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

inline constexpr size_t kMaxTokenizerJsonBytes = size_t{64} << 20;  // Llama 3.2's is 17 MB.

bool LooksLikeTokenizerJson(Bytes file);
Vocabulary ReadTokenizerJson(Bytes file);

}  // namespace ullm

#endif  // ULLM_FORMATS_VOCABULARY_TOKENIZER_JSON_H_
