#ifndef ULLM_MODEL_KV_LAYER_H_
#define ULLM_MODEL_KV_LAYER_H_

#include "ullm/formats/checkpoint.h"
#include "ullm/kernels/kernels.h"

namespace ullm {

// One layer's keys and values, head by head, so that attention reads each head as one stream. Each
// token has a slot. The storage belongs to the caller.
class KvLayer {
 public:
  static uint64_t StorageBytes(const Shape& shape, KvType type, size_t slots);

  // A row is one slot in a portable form: for each head, its key and then its value. Each is
  // head_size little-endian floats, or under kQ8 a little-endian float step and head_size bytes.
  static size_t RowBytes(const Shape& shape, KvType type);

  KvLayer(const Shape& shape, KvType type, size_t slots, std::byte* storage);

  // A head from slot `first` on, which must be a multiple of kScorePadding.
  KvHead Head(size_t head, size_t first = 0) const;

  void ExportRow(size_t slot, std::byte* row) const;
  void ImportRow(size_t slot, const std::byte* row) const;

  // The two ranges may overlap.
  void Move(size_t from, size_t to, size_t count) const;

 private:
  const Shape* shape_;
  KvType type_;
  size_t slots_;
  std::byte* storage_;
};

// `scratch` has room for head_size bytes.
void StoreKey(const Kernels& kernels, const KvHead& head, size_t slot, const float* key,
              std::byte* scratch);
void StoreValue(const Kernels& kernels, const KvHead& head, size_t slot, const float* value,
                std::byte* scratch);
void LoadKey(const KvHead& head, size_t slot, float* key);

}  // namespace ullm

#endif  // ULLM_MODEL_KV_LAYER_H_
