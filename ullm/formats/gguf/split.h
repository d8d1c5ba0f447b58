// A GGUF in several files, NAME-00001-of-00003.gguf and so on, as llama-gguf-split writes it. The
// first part has the model's keys, and each part has some of the tensors.
#ifndef ULLM_FORMATS_GGUF_SPLIT_H_
#define ULLM_FORMATS_GGUF_SPLIT_H_

#include <string>
#include <vector>

#include "ullm/base/file.h"

namespace ullm::gguf {

// The paths of all the parts, in order, if `path` is named as one of them. Otherwise, only `path`.
std::vector<std::string> PartPaths(const std::string& path);

// Throws unless `part` is the one at `index` of the GGUF whose first part is `first`, and is whole.
void RequirePart(Bytes part, size_t index, Bytes first);

}  // namespace ullm::gguf

#endif  // ULLM_FORMATS_GGUF_SPLIT_H_
