#ifndef ULLM_MODEL_KV_CACHE_H_
#define ULLM_MODEL_KV_CACHE_H_

#include <span>
#include <vector>

#include "ullm/base/pages.h"
#include "ullm/model/kv_layer.h"
#include "ullm/model/rope.h"

namespace ullm {

// Every layer's keys and values. Pages are touched only as the context fills.
//
// A layer without a window keeps token i in slot i. The windowed layers keep only the tokens from
// window_start() on: the window, and a margin before it that lets a caller go back.
class KvCache {
 public:
  static uint64_t Bytes(const Checkpoint& checkpoint, size_t context, KvType type);

  // A token's rows lie end to end: those of the layers without a window, and then those of the
  // windowed layers, if they have the token.
  static size_t RowBytes(const Checkpoint& checkpoint, KvType type, bool with_windows);

  KvCache(const Checkpoint& checkpoint, size_t context, KvType type);

  const KvLayer& layer(size_t layer) const { return layers_[layer]; }
  size_t SlotOf(size_t layer, size_t token) const;
  size_t window_start() const { return window_start_; }

  // Whether a sequence could go on after `size` tokens if the windowed layers began at `start`.
  bool CoversWindow(size_t start, size_t size) const {
    return start == 0 || start + window_ <= size + 1;
  }

  // Empties the cache, to import `size` tokens that have windowed rows from `start` on.
  void Reset(size_t start = 0, size_t size = 0);

  // Makes room for `count` tokens, at most a batch, after the `size` that are there.
  void Reserve(size_t size, size_t count);

  // Closes the gap that `count` tokens from `first` leave among `size`. Keys are not rotated.
  void Erase(size_t size, size_t first, size_t count);

  std::vector<std::byte> ExportRows(size_t token) const;
  void ImportRows(std::span<const ullm::Bytes> tokens) const;  // From token 0 on.

  // Rotates a token's keys further, by the first position of `rope`.
  void RotateKeys(const Kernels& kernels, const RopeTable& rope, size_t token) const;

 private:
  bool IsWindowed(size_t layer) const { return checkpoint_->layers[layer].config.window != 0; }
  size_t StartToFit(size_t size, size_t count) const;

  // Calls visit(layer, slot) for each layer that has the token, in the order of its rows.
  template <class Visit>
  void ForEachRow(size_t token, const Visit& visit) const;

  const Checkpoint* checkpoint_;
  KvType type_;
  size_t window_;  // The widest, or 0.
  size_t window_slots_;
  size_t window_start_ = 0;
  Buffer<std::byte> storage_;
  std::vector<KvLayer> layers_;
};

}  // namespace ullm

#endif  // ULLM_MODEL_KV_CACHE_H_
