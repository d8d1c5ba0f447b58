// A Hugging Face model folder, as it is downloaded.
#ifndef ULLM_FORMATS_HUGGINGFACE_FOLDER_H_
#define ULLM_FORMATS_HUGGINGFACE_FOLDER_H_

#include <string>
#include <string_view>
#include <vector>

#include "ullm/formats/checkpoint.h"
#include "ullm/formats/json/document.h"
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

}  // namespace ullm::huggingface

#endif  // ULLM_FORMATS_HUGGINGFACE_FOLDER_H_
