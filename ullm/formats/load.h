// Opens any supported file or folder, recognised by its content.
#ifndef ULLM_FORMATS_LOAD_H_
#define ULLM_FORMATS_LOAD_H_

#include <string>

#include "ullm/base/file.h"
#include "ullm/formats/checkpoint.h"

namespace ullm {

struct LoadOptions {
  // If empty, the tokenizer is sought in the model, then beside it. A llama2.c checkpoint also
  // looks in the working folder, and a warning names the file that it takes there.
  std::string tokenizer_path;
  Access access = Access::kMap;
  bool needs_vocabulary = true;  // If not, a model whose tokenizer is missing gets no pieces.

  // Some tied models store the embedding twice. If this is set, the copies are compared, which
  // reads both whole, and the checkpoint is tied if they are equal. The logits do not depend on it.
  bool tie_equal_classifier = false;
};

Checkpoint LoadCheckpoint(const std::string& path, const LoadOptions& options = {});

// From a tokenizer file, a model, or a GGUF that holds only a vocabulary.
Vocabulary LoadVocabulary(const std::string& path);

}  // namespace ullm

#endif  // ULLM_FORMATS_LOAD_H_
