#ifndef ULLM_FORMATS_VOCABULARY_REFUSE_H_
#define ULLM_FORMATS_VOCABULARY_REFUSE_H_

#include <string_view>

#include "ullm/base/error.h"

namespace ullm {

// For a tokenizer that is sound, but whose ids we would get wrong.
[[noreturn]] inline void RefuseFeature(std::string_view feature) {
  Fail(Fault::kUnsupported,
       "it uses {}, which ullm cannot run; use a model with the tokenizer of Llama, Qwen, "
       "Gemma or GPT-2",
       feature);
}

}  // namespace ullm

#endif  // ULLM_FORMATS_VOCABULARY_REFUSE_H_
