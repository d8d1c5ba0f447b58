// Hugging Face's added tokens, which three of its files may list.
#ifndef ULLM_FORMATS_VOCABULARY_ADDED_TOKENS_H_
#define ULLM_FORMATS_VOCABULARY_ADDED_TOKENS_H_

#include <cstdint>
#include <string_view>

#include "ullm/formats/json/json.h"
#include "ullm/formats/vocabulary/text_store.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

// The piece with this id. If the vocabulary must grow to hold it, the new pieces are unused.
Piece& PieceAt(int64_t id, Vocabulary& vocabulary);

// `token` is an object with "content" and, optionally, "special".
void AddToken(int64_t id, const Json& token, Vocabulary& vocabulary, TextStore& store);

// Makes the piece spelt `text` a control token and returns it, or kNoToken if there is none.
Token MakeSpecial(std::string_view text, Vocabulary& vocabulary);

// Fills in BOS and EOS if they are missing, and the other ends, from control tokens' usual names.
void FindSpecialsByName(Vocabulary& vocabulary);

}  // namespace ullm

#endif  // ULLM_FORMATS_VOCABULARY_ADDED_TOKENS_H_
