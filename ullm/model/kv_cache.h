#ifndef ULLM_MODEL_KV_CACHE_H_
#define ULLM_MODEL_KV_CACHE_H_

#include "ullm/base/pages.h"
#include "ullm/formats/checkpoint.h"
#include "ullm/kernels/kernels.h"

namespace ullm {

// Every layer's keys and values, head by head, so that attention reads each as one stream. Pages
// are touched only as the context fills.
class KvCache {
 public:
  static uint64_t Bytes(const Shape& shape, size_t context, KvType type);

  KvCache(const Shape& shape, size_t context, KvType type);

  KvHead Head(size_t layer, size_t head) const;

 private:
  // The bytes of a head's arrays, which its keys and its values each have.
  struct Sizes {
    Sizes(const Shape& shape, size_t context, KvType type);
    uint64_t total() const { return 2 * (numbers + steps); }

    uint64_t numbers;
    uint64_t steps;
  };

  KvType type_;
  size_t heads_;
  size_t head_size_;
  Sizes sizes_;
  Buffer<std::byte> storage_;
};

// Writes one position of `head`. `scratch` has room for padded_size bytes, aligned.
void StoreKv(const Kernels& kernels, const KvHead& head, size_t position, const float* key,
             const float* value, std::byte* scratch);

}  // namespace ullm

#endif  // ULLM_MODEL_KV_CACHE_H_
