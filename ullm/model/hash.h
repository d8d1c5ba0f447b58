// XXH64, which gives the same result on every CPU. A hash is continued by passing it as the seed.
#ifndef ULLM_MODEL_HASH_H_
#define ULLM_MODEL_HASH_H_

#include <cstdint>

#include "ullm/base/bytes.h"

namespace ullm {

uint64_t Hash(Bytes bytes, uint64_t seed);
uint64_t Hash(uint64_t number, uint64_t seed);

}  // namespace ullm

#endif  // ULLM_MODEL_HASH_H_
