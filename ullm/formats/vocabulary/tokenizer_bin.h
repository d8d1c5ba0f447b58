// llama2.c's tokenizer.bin: the longest piece's length, then each piece's score, length and text.
#ifndef ULLM_FORMATS_VOCABULARY_TOKENIZER_BIN_H_
#define ULLM_FORMATS_VOCABULARY_TOKENIZER_BIN_H_

#include "ullm/base/byte_order.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

bool LooksLikeTokenizerBin(Bytes file);
Vocabulary ReadTokenizerBin(Bytes file);

}  // namespace ullm

#endif  // ULLM_FORMATS_VOCABULARY_TOKENIZER_BIN_H_
