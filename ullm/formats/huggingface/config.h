// config.json and generation_config.json.
#ifndef ULLM_FORMATS_HUGGINGFACE_CONFIG_H_
#define ULLM_FORMATS_HUGGINGFACE_CONFIG_H_

#include "ullm/formats/checkpoint.h"
#include "ullm/formats/json/json.h"

namespace ullm::huggingface {

// A checkpoint with its shape and constants, and as yet no weights.
Checkpoint ReadConfig(const Json& config);

// Takes in the BOS and end ids that either file gives, where they name a piece.
void AddSpecialTokens(const Json& config, Vocabulary& vocabulary);

}  // namespace ullm::huggingface

#endif  // ULLM_FORMATS_HUGGINGFACE_CONFIG_H_
