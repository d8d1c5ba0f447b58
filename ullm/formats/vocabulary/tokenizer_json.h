// Hugging Face's tokenizer.json, for byte-level BPE and for SentencePiece converted to it.
#ifndef ULLM_FORMATS_VOCABULARY_TOKENIZER_JSON_H_
#define ULLM_FORMATS_VOCABULARY_TOKENIZER_JSON_H_

#include "ullm/base/byte_order.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

inline constexpr size_t kMaxTokenizerJsonBytes = size_t{64} << 20;  // Gemma 3's is 33 MB.

bool LooksLikeTokenizerJson(Bytes file);

// transformers' LlamaTokenizer ignores how the file marks spaces. If it is the `llama_tokenizer`,
// so does this, and the caller sets the rules.
Vocabulary ReadTokenizerJson(Bytes file, bool llama_tokenizer = false);

// Whether the tokenizer.json that gave `vocabulary` has a Prepend normalizer.
inline bool NormalizerPrepends(const Vocabulary& vocabulary) {
  return vocabulary.add_space_prefix && vocabulary.prefix_before_space;
}

}  // namespace ullm

#endif  // ULLM_FORMATS_VOCABULARY_TOKENIZER_JSON_H_
