// Vocabularies that come in files of their own, and what their readers share.
#ifndef ULLM_FORMATS_VOCABULARY_READ_H_
#define ULLM_FORMATS_VOCABULARY_READ_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/base/json.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

// A tokenizer.bin, a tokenizer.model or a tokenizer.json, recognised by content, and validated.
Vocabulary ReadTokenizer(const Blob& file);

// Whether a Hugging Face folder has a tokenizer.model or a tokenizer.json.
bool HasVocabulary(const std::string& folder);

// A Hugging Face folder's tokenizer, with its special tokens and chat template, and validated.
// The ids in config.json and generation_config.json are left to the caller. Errors name the file.
Vocabulary ReadFolderVocabulary(const std::string& folder);

// Throws unless the special ids are in range and vocabulary.h's limits hold.
void Validate(const Vocabulary& vocabulary);

bool LooksLikeTokenizerModel(Bytes file);
Vocabulary ReadTokenizerModel(const Blob& file);

bool LooksLikeTokenizerJson(Bytes file);

// transformers' LlamaTokenizer ignores how the file marks spaces. If it is the `llama_tokenizer`,
// so does this, and the caller sets the rules.
Vocabulary ReadTokenizerJson(Bytes file, bool llama_tokenizer = false);

// Whether the tokenizer.json that gave `vocabulary` has a Prepend normalizer.
inline bool NormalizerPrepends(const Vocabulary& vocabulary) {
  return vocabulary.add_space_prefix && vocabulary.prefix_before_space;
}

// Holds the text of pieces that cannot be viewed in their file, end to end, in blocks that the
// vocabulary owns. Text that is longer than a merge may be is an Error.
class TextStore {
 public:
  explicit TextStore(Vocabulary& vocabulary) : vocabulary_(&vocabulary) {}

  // With `mark_spaces`, each space becomes U+2581.
  std::string_view Keep(std::string_view text, bool mark_spaces = false);

 private:
  Vocabulary* vocabulary_;
  std::span<char> free_;
};

inline PieceKind ToPieceKind(uint64_t id) {
  if (id >= 1 && id <= static_cast<uint64_t>(PieceKind::kByte)) return static_cast<PieceKind>(id);
  FailCorrupt("it has the unknown token type {}", id);
}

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

// For a tokenizer that is sound, but whose ids we would get wrong.
[[noreturn]] inline void RefuseFeature(std::string_view feature) {
  Fail(Fault::kUnsupported,
       "it uses {}, which ullm cannot run; use a model with the tokenizer of Llama, Qwen, "
       "Gemma or GPT-2",
       feature);
}

}  // namespace ullm

#endif  // ULLM_FORMATS_VOCABULARY_READ_H_
