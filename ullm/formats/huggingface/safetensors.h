#ifndef ULLM_FORMATS_HUGGINGFACE_SAFETENSORS_H_
#define ULLM_FORMATS_HUGGINGFACE_SAFETENSORS_H_

#include <vector>

#include "ullm/formats/tensors.h"

namespace ullm::huggingface {

bool LooksLikeSafetensors(Bytes file);

// The tensors are views into `file`, and always little-endian.
std::vector<StoredTensor> ReadSafetensors(Bytes file);

}  // namespace ullm::huggingface

#endif  // ULLM_FORMATS_HUGGINGFACE_SAFETENSORS_H_
