// Hugging Face's download cache, which keeps a model in models--ORG--NAME/snapshots/COMMIT/.
#ifndef ULLM_FORMATS_HUGGINGFACE_CACHE_H_
#define ULLM_FORMATS_HUGGINGFACE_CACHE_H_

#include <string>

namespace ullm::huggingface {

// For a folder of the cache, the snapshot in it, or that snapshot's GGUF if it has no config.json.
// If there are several, an Error lists them. Any other folder is returned as it is.
std::string ResolveCacheFolder(const std::string& folder);

// NAME for a snapshot, and otherwise the folder's own name. Empty if the path does not show it.
std::string ModelNameOfFolder(const std::string& folder);

}  // namespace ullm::huggingface

#endif  // ULLM_FORMATS_HUGGINGFACE_CACHE_H_
