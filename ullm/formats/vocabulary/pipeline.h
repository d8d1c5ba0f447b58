// The steps that a tokenizer.json puts before BPE: its normalizer and pre-tokenizer. ullm does not
// run them one by one; it recognises the combinations that it has code for, and refuses the rest.
#ifndef ULLM_FORMATS_VOCABULARY_PIPELINE_H_
#define ULLM_FORMATS_VOCABULARY_PIPELINE_H_

#include <span>
#include <string_view>

#include "ullm/formats/json/document.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

// A stage is null, one step, or a Sequence that lists its steps under `key`.
std::span<const json::Value> StepsOf(const json::Value& stage, std::string_view key);

// Sets the splitter and `nfc`.
void ReadByteLevelPipeline(const json::Value& file, Vocabulary& vocabulary);

// Sets the rules for the leading space.
void ReadSentencePiecePipeline(const json::Value& file, Vocabulary& vocabulary);

}  // namespace ullm

#endif  // ULLM_FORMATS_VOCABULARY_PIPELINE_H_
