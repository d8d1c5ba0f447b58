// config.json and generation_config.json, read as transformers reads them.
#ifndef ULLM_FORMATS_HUGGINGFACE_CONFIG_H_
#define ULLM_FORMATS_HUGGINGFACE_CONFIG_H_

#include <optional>

#include "ullm/formats/architecture.h"
#include "ullm/formats/checkpoint.h"
#include "ullm/formats/json/document.h"

namespace ullm::huggingface {

struct Config {
  const Architecture* architecture;
  std::optional<bool> tie_word_embeddings;
  Checkpoint checkpoint;  // With its shape and settings, and no weights yet.
};

// Of a multimodal model, this describes the language model.
Config ReadConfig(const json::Value& file);

// Adds the BOS and end ids that the two files give. Either may be null.
void AddSpecialTokens(const json::Value& config, const json::Value& generation_config,
                      Vocabulary& vocabulary);

}  // namespace ullm::huggingface

#endif  // ULLM_FORMATS_HUGGINGFACE_CONFIG_H_
