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

// With the folder's vocabulary, if it has one and `options` names no other. `weights` is the name
// of a safetensors file in the folder, or empty for the usual one; one shard stands for them all.
// Errors name the file.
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

}  // namespace ullm::huggingface

#endif  // ULLM_FORMATS_HUGGINGFACE_FOLDER_H_
