// Hugging Face's added tokens, which three of its files may list.
#ifndef ULLM_FORMATS_VOCABULARY_ADDED_TOKENS_H_
#define ULLM_FORMATS_VOCABULARY_ADDED_TOKENS_H_

#include <cstdint>
#include <string_view>

#include "ullm/formats/json/document.h"
#include "ullm/formats/vocabulary/text_store.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

// The piece with this id. If the vocabulary must grow to hold it, the new pieces are unused.
Piece& PieceAt(int64_t id, Vocabulary& vocabulary);

// The first piece spelt `text`, or kNoToken. It takes linear time.
Token FindPiece(std::string_view text, const Vocabulary& vocabulary);

// `token` has the members of transformers' AddedToken, of which only "content" is required.
// `normalizer_prepends` says that tokenizer.json has a Prepend normalizer, which applies to the
// spelling of `normalized` tokens too.
void AddToken(int64_t id, const json::Value& token, bool normalizer_prepends,
              Vocabulary& vocabulary, TextStore& store);

// Sets `piece`'s lstrip and rstrip from such a token.
void ReadStripFlags(const json::Value& token, Piece& piece);

// Makes the piece spelt `text` a control token and returns it, or kNoToken if there is none.
Token MakeSpecial(std::string_view text, Vocabulary& vocabulary);

// Fills in BOS and EOS if they are missing, and the other ends, from control tokens' usual names.
void FindSpecialsByName(Vocabulary& vocabulary);

}  // namespace ullm

#endif  // ULLM_FORMATS_VOCABULARY_ADDED_TOKENS_H_
