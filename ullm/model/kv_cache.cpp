#include "ullm/model/kv_cache.h"

#include <algorithm>

#include "ullm/model/plan.h"

namespace ullm {
namespace {

// The margin is long enough to take back a usual reply, but no longer than the window.
constexpr size_t kLongestMargin = 512;

// Windowed layers move their rows down whenever these spare slots are used up.
constexpr size_t kSpareSlots = 2 * kLargestBatch;

size_t WidestWindow(const Checkpoint& checkpoint) {
  size_t window = 0;
  for (const LayerWeights& layer : checkpoint.layers) {
    window = std::max(window, layer.config.window);
  }
  return window;
}

size_t WindowAndMargin(size_t window) {
  return window + std::clamp(window, kLargestBatch, kLongestMargin);
}

size_t WindowSlots(const Checkpoint& checkpoint, size_t context) {
  const size_t window = std::min(WidestWindow(checkpoint), context);
  return window == 0 ? context : std::min(context, WindowAndMargin(window) + kSpareSlots);
}

// A token keeps its place within a group of kScorePadding slots, so attention sums in one order.
size_t WindowSlotOf(size_t token, size_t start) { return token - start + start % kScorePadding; }

}  // namespace

uint64_t KvCache::Bytes(const Checkpoint& checkpoint, size_t context, KvType type) {
  const size_t window_slots = WindowSlots(checkpoint, context);
  uint64_t bytes = 0;
  for (const LayerWeights& layer : checkpoint.layers) {
    const size_t slots = layer.config.window != 0 ? window_slots : context;
    bytes = CheckedAdd(bytes, KvLayer::StorageBytes(checkpoint.shape, type, slots));
  }
  return bytes;
}

size_t KvCache::RowBytes(const Checkpoint& checkpoint, KvType type, bool with_windows) {
  const auto has_row = [&](const LayerWeights& layer) {
    return with_windows || layer.config.window == 0;
  };
  return static_cast<size_t>(std::ranges::count_if(checkpoint.layers, has_row)) *
         KvLayer::RowBytes(checkpoint.shape, type);
}

KvCache::KvCache(const Checkpoint& checkpoint, size_t context, KvType type)
    : checkpoint_(&checkpoint),
      type_(type),
      window_(std::min(WidestWindow(checkpoint), context)),
      window_slots_(WindowSlots(checkpoint, context)) {
  const uint64_t bytes = Bytes(checkpoint, context, type);
  try {
    storage_ = Buffer<std::byte>(bytes);
  } catch (const Error&) {
    Fail(Fault::kMemory, "out of memory: a context of {} tokens needs {}; ask for a shorter one",
         context, FormatBytes(bytes));
  }
  std::byte* next = storage_.data();
  for (size_t layer = 0; layer < checkpoint.layers.size(); ++layer) {
    const size_t slots = IsWindowed(layer) ? window_slots_ : context;
    layers_.emplace_back(checkpoint.shape, type, slots, next);
    next += KvLayer::StorageBytes(checkpoint.shape, type, slots);
  }
}

size_t KvCache::SlotOf(size_t layer, size_t token) const {
  return IsWindowed(layer) ? WindowSlotOf(token, window_start_) : token;
}

size_t KvCache::StartToFit(size_t size, size_t count) const {
  const bool fits = WindowSlotOf(size + count, window_start_) <= window_slots_;
  return fits ? window_start_ : size - WindowAndMargin(window_);
}

void KvCache::Reset(size_t start, size_t size) {
  window_start_ = start;
  window_start_ = StartToFit(size, 0);
}

void KvCache::Reserve(size_t size, size_t count) {
  const size_t start = StartToFit(size, count);
  if (start == window_start_) return;
  for (size_t layer = 0; layer < layers_.size(); ++layer) {
    if (!IsWindowed(layer)) continue;
    layers_[layer].Move(SlotOf(layer, start), WindowSlotOf(start, start), size - start);
  }
  window_start_ = start;
}

void KvCache::Erase(size_t size, size_t first, size_t count) {
  const size_t end = first + count;
  const size_t first_moved = std::max(window_start_, end);  // In the windowed layers.
  size_t start = window_start_ <= first ? window_start_ : first_moved - count;
  // The new start may lie further into its group of slots. The margin then gives way.
  const size_t dropped = WindowSlotOf(size - count, start) > window_slots_ ? kScorePadding : 0;
  start += dropped;
  for (size_t layer = 0; layer < layers_.size(); ++layer) {
    const size_t from = IsWindowed(layer) ? first_moved + dropped : end;
    const size_t to = IsWindowed(layer) ? WindowSlotOf(from - count, start) : first;
    layers_[layer].Move(SlotOf(layer, from), to, size - from);
  }
  window_start_ = start;
}

template <class Visit>
void KvCache::ForEachRow(size_t token, const Visit& visit) const {
  for (const bool windowed : {false, true}) {
    if (windowed && token < window_start_) return;
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      if (IsWindowed(layer) == windowed) visit(layer, SlotOf(layer, token));
    }
  }
}

std::vector<std::byte> KvCache::ExportRows(size_t token) const {
  std::vector<std::byte> rows(RowBytes(*checkpoint_, type_, token >= window_start_));
  std::byte* row = rows.data();
  ForEachRow(token, [&](size_t layer, size_t slot) {
    layers_[layer].ExportRow(slot, row);
    row += KvLayer::RowBytes(checkpoint_->shape, type_);
  });
  return rows;
}

// A tile of tokens at a time, layer by layer, so that a cache line is filled while it is in the L2.
void KvCache::ImportRows(std::span<const ullm::Bytes> tokens) const {
  const size_t row_bytes = KvLayer::RowBytes(checkpoint_->shape, type_);
  for (size_t done = 0; done < tokens.size(); done += kKvLanes) {
    const size_t end = std::min(tokens.size(), done + kKvLanes);
    size_t offset = 0;
    ForEachRow(end - 1, [&](size_t layer, size_t /*slot*/) {
      for (size_t i = done; i < end; ++i) {
        if (IsWindowed(layer) && i < window_start_) continue;
        layers_[layer].ImportRow(SlotOf(layer, i), &tokens[i][offset]);
      }
      offset += row_bytes;
    });
  }
}

void KvCache::RotateKeys(const Kernels& kernels, const RopeTable& rope, size_t token) const {
  const Shape& shape = checkpoint_->shape;
  std::vector<float> key(shape.head_size);
  std::vector<std::byte> scratch(shape.head_size);
  ForEachRow(token, [&](size_t layer, size_t slot) {
    const LayerRope layer_rope = checkpoint_->layers[layer].config.rope;
    if (layer_rope == LayerRope::kNone) return;
    for (size_t head = 0; head < shape.kv_heads; ++head) {
      const KvHead cache = layers_[layer].Head(head);
      LoadKey(cache, slot, key.data());
      rope.Apply(layer_rope, 0, key.data(), key.data());
      StoreKey(kernels, cache, slot, key.data(), scratch.data());
    }
  });
}

}  // namespace ullm
