// SentencePiece's tokenizer.model: a protocol buffer, laid out by sentencepiece_model.proto.
#ifndef ULLM_FORMATS_VOCABULARY_TOKENIZER_MODEL_H_
#define ULLM_FORMATS_VOCABULARY_TOKENIZER_MODEL_H_

#include "ullm/base/file.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

bool LooksLikeTokenizerModel(Bytes file);
Vocabulary ReadTokenizerModel(const Blob& file);

}  // namespace ullm

#endif  // ULLM_FORMATS_VOCABULARY_TOKENIZER_MODEL_H_
