#include "ullm/model/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

namespace ullm {

uint64_t Hash(Bytes bytes, uint64_t seed) { return XXH64(bytes.data(), bytes.size(), seed); }

uint64_t Hash(uint64_t number, uint64_t seed) {
  std::array<std::byte, sizeof number> bytes{};
  Store(bytes.data(), number, ByteOrder::kLittle);
  return Hash(bytes, seed);
}

}  // namespace ullm
