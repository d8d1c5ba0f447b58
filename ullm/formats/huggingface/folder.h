// A Hugging Face model folder, as it is downloaded, read as transformers reads it.
#ifndef ULLM_FORMATS_HUGGINGFACE_FOLDER_H_
#define ULLM_FORMATS_HUGGINGFACE_FOLDER_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/base/json.h"
#include "ullm/formats/architecture.h"
#include "ullm/formats/checkpoint.h"
#include "ullm/formats/load.h"

namespace ullm::huggingface {

// Whether a file of this name stands for the folder that it is in.
bool StandsForFolder(std::string_view name);

// The result has no vocabulary. `weights` is the name of a safetensors file in the folder, or empty
// for the usual one; one shard stands for them all. Errors name the file.
Checkpoint ReadFolder(const std::string& folder, const std::string& weights,
                      const LoadOptions& options);

// The files that model.safetensors.index.json lists, each once. None may lie outside the folder.
std::vector<std::string> ShardNames(const json::Value& index);

// Adds the special ids of the folder's config.json and generation_config.json.
void AddFolderTokens(const std::string& folder, Vocabulary& vocabulary);

// Hugging Face's download cache keeps a model in models--ORG--NAME/snapshots/COMMIT/.
// For a folder of the cache, the snapshot in it, or that snapshot's GGUF if it has no config.json.
// If there are several, an Error lists them. Any other folder is returned as it is.
std::string ResolveCacheFolder(const std::string& folder);

// NAME for a snapshot, and otherwise the folder's own name. Empty if the path does not show it.
std::string ModelNameOfFolder(const std::string& folder);

bool LooksLikeSafetensors(Bytes file);

// The tensors are views into `file`, and always little-endian.
std::vector<StoredTensor> ReadSafetensors(Bytes file);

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

// Points the matrices of config.checkpoint at `stored`. A stored classifier is always used, as in
// transformers; with `tie_equal`, one that the config ties is dropped if it equals the embedding.
void BindWeights(std::vector<StoredTensor> stored, bool tie_equal, Config& config);

}  // namespace ullm::huggingface

#endif  // ULLM_FORMATS_HUGGINGFACE_FOLDER_H_
