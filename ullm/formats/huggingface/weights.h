// Which of a Hugging Face folder's tensors are the language model's weights, and under what names.
#ifndef ULLM_FORMATS_HUGGINGFACE_WEIGHTS_H_
#define ULLM_FORMATS_HUGGINGFACE_WEIGHTS_H_

#include <vector>

#include "ullm/formats/huggingface/config.h"
#include "ullm/formats/tensors.h"

namespace ullm::huggingface {

// Points the matrices of config.checkpoint at `stored`. A stored classifier is always used, as in
// transformers; with `tie_equal`, one that the config ties is dropped if it equals the embedding.
void BindWeights(std::vector<StoredTensor> stored, bool tie_equal, Config& config);

}  // namespace ullm::huggingface

#endif  // ULLM_FORMATS_HUGGINGFACE_WEIGHTS_H_
