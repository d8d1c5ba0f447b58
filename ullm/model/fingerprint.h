#ifndef ULLM_MODEL_FINGERPRINT_H_
#define ULLM_MODEL_FINGERPRINT_H_

#include <cstdint>

#include "ullm/formats/checkpoint.h"

namespace ullm {

// A hash of every weight, and of every setting that the forward pass reads. It does not depend on
// the byte order of the CPU or of the model's files. It reads the weights once, as a token does.
uint64_t Fingerprint(const Checkpoint& checkpoint);

}  // namespace ullm

#endif  // ULLM_MODEL_FINGERPRINT_H_
