#ifndef ULLM_FORMATS_VOCABULARY_JSON_STREAM_H_
#define ULLM_FORMATS_VOCABULARY_JSON_STREAM_H_

#include <string_view>

#include "ullm/formats/json/document.h"
#include "ullm/formats/vocabulary/text_store.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

// Parses a tokenizer.json. Its two large members, model.vocab and model.merges, are streamed into
// `vocabulary`, as a tree of them would take ten times the memory. Returns all the rest.
json::Value StreamTokenizerJson(std::string_view text, Vocabulary& vocabulary, TextStore& store);

}  // namespace ullm

#endif  // ULLM_FORMATS_VOCABULARY_JSON_STREAM_H_
