#include "ullm/model/kv_cache.h"

#include <algorithm>
#include <cstring>

#include "ullm/base/error.h"
#include "ullm/model/model.h"

namespace ullm {
namespace {

// This many slots make each array whole 128-byte lines, which threads then never share.
constexpr size_t kSlotMultiple = 64;
constexpr size_t kWord = 4;

size_t NumberBytes(KvType type) { return type == KvType::kQ8 ? 1 : sizeof(float); }
size_t StepBytes(KvType type) { return type == KvType::kQ8 ? sizeof(float) : 0; }

// Where one slot's key or value lies: in groups of kGroup bytes, kStride bytes apart.
template <size_t kGroup, size_t kStride>
struct Strided {
  std::byte* data;
  size_t bytes;  // A key's last group may be partly padding.

  void Write(const void* source) const {
    ForEachGroup(
        [from = static_cast<const std::byte*>(source)](std::byte* group, size_t i, size_t size) {
          std::memcpy(group, from + i, size);
        });
  }

  template <class Copy>
  void ForEachGroup(Copy copy) const {
    std::byte* group = data;
    const size_t rest = bytes % kGroup;
    const size_t whole = bytes - rest;
#pragma GCC unroll 4
    for (size_t i = 0; i < whole; i += kGroup, group += kStride) copy(group, i, kGroup);
    if (rest > 0) copy(group, whole, rest);
  }
};

Strided<kWord, kWord * kKvLanes> KeyAt(const KvHead& head, size_t slot) {
  const size_t number = NumberBytes(head.type);
  const size_t lane = slot % kKvLanes;
  return {head.keys + (slot - lane) * head.padded_size * number + lane * kWord,
          head.head_size * number};
}

template <class Stored>
Strided<sizeof(Stored), kWord> ValueAt(const KvHead& head, size_t slot) {
  const size_t within = slot % kKvDepth<Stored>;
  return {head.values + ((slot - within) * head.padded_size + within) * sizeof(Stored),
          head.head_size * sizeof(Stored)};
}

// Calls visit(step, numbers) for a slot's key and then its value. `step` is null under kF32.
template <class Visit>
void VisitSlot(const KvHead& head, size_t slot, const Visit& visit) {
  if (head.type == KvType::kQ8) {
    visit(head.key_steps + slot, KeyAt(head, slot));
    visit(head.value_steps + slot, ValueAt<uint8_t>(head, slot));
  } else {
    visit(nullptr, KeyAt(head, slot));
    visit(nullptr, ValueAt<float>(head, slot));
  }
}

// Copies a float from native to little-endian order, or back.
void CopyFloat(const std::byte* from, std::byte* to) {
  Store(to, Load<uint32_t>(from, ByteOrder::kLittle), kNativeOrder);
}

// The margin is long enough to take back a usual reply, but no longer than the window.
constexpr size_t kLongestMargin = 512;

// Windowed layers move their rows down whenever these spare slots are used up.
constexpr size_t kSpareSlots = 2 * kLargestBatch;

size_t WindowAndMargin(size_t window) {
  return window + std::clamp(window, kLargestBatch, kLongestMargin);
}

size_t WindowSlots(const Checkpoint& checkpoint, size_t context) {
  const size_t window = std::min(checkpoint.widest_window(), context);
  return window == 0 ? context : std::min(context, WindowAndMargin(window) + kSpareSlots);
}

// Enough to take back a batch of guesses, and the token before them, without a replay.
constexpr size_t kKeptInputs = 2 * kLargestBatch;

uint64_t LayerBytes(const Shape& shape, const LayerConfig& config, KvType type, size_t slots) {
  if (config.convolution) return kKeptInputs * shape.dim * sizeof(float);
  return KvLayer::StorageBytes(shape, type, slots);
}

// A token keeps its place within a group of kScorePadding slots, so attention sums in one order.
size_t WindowSlotOf(size_t token, size_t start) { return token - start + start % kScorePadding; }

}  // namespace

uint64_t KvLayer::StorageBytes(const Shape& shape, KvType type, size_t slots) {
  const uint64_t vector = RoundUp(shape.head_size, kKvLanes) * NumberBytes(type) + StepBytes(type);
  return CheckedMultiply(2 * vector * shape.kv_heads, RoundUp(slots, kSlotMultiple));
}

size_t KvLayer::RowBytes(const Shape& shape, KvType type) {
  return 2 * shape.kv_heads * (shape.head_size * NumberBytes(type) + StepBytes(type));
}

KvLayer::KvLayer(const Shape& shape, KvType type, size_t slots, std::byte* storage)
    : shape_(&shape), type_(type), slots_(RoundUp(slots, kSlotMultiple)), storage_(storage) {}

KvHead KvLayer::Head(size_t head, size_t first) const {
  const size_t padded_size = RoundUp(shape_->head_size, kKvLanes);
  const size_t vector = padded_size * NumberBytes(type_);
  const size_t step = StepBytes(type_);
  std::byte* numbers = storage_ + head * 2 * slots_ * (vector + step);
  std::byte* steps = numbers + 2 * slots_ * vector;
  return {.type = type_,
          .head_size = shape_->head_size,
          .padded_size = padded_size,
          .keys = numbers + first * vector,
          .values = numbers + (slots_ + first) * vector,
          .key_steps = reinterpret_cast<float*>(steps + first * step),
          .value_steps = reinterpret_cast<float*>(steps + (slots_ + first) * step)};
}

void KvLayer::ExportRow(size_t slot, std::byte* row) const {
  for (size_t head = 0; head < shape_->kv_heads; ++head) {
    VisitSlot(Head(head), slot, [&](const float* step, auto numbers) {
      if (step != nullptr) {
        Store(row, *step, ByteOrder::kLittle);
        numbers.ForEachGroup([to = row += sizeof(float)](auto* group, size_t i, size_t size) {
          std::memcpy(to + i, group, size);
        });
      } else {
        numbers.ForEachGroup(
            [row](const std::byte* group, size_t i, size_t) { CopyFloat(group, row + i); });
      }
      row += numbers.bytes;
    });
  }
}

void KvLayer::ImportRow(size_t slot, const std::byte* row) const {
  for (size_t head = 0; head < shape_->kv_heads; ++head) {
    VisitSlot(Head(head), slot, [&](float* step, auto numbers) {
      if (step != nullptr) {
        *step = Load<float>(row, ByteOrder::kLittle);
        numbers.Write(row += sizeof(float));
      } else {
        numbers.ForEachGroup(
            [row](std::byte* group, size_t i, size_t) { CopyFloat(row + i, group); });
      }
      row += numbers.bytes;
    });
  }
}

void KvLayer::Copy(const KvLayer& source, size_t from, size_t to, size_t count) const {
  std::vector<std::byte> row(RowBytes(*shape_, type_));
  for (size_t i = 0; i < count; ++i) {
    source.ExportRow(from + i, row.data());
    ImportRow(to + i, row.data());
  }
}

void StoreKeyAndValue(const Kernels& kernels, const KvHead& head, size_t slot, const float* key,
                      const float* value, std::byte* scratch) {
  VisitSlot(head, slot, [&](float* step, auto numbers) {
    const float* floats = std::exchange(key, value);
    if (step == nullptr) return numbers.Write(floats);
    *step = kernels.peak(floats, head.head_size) * (1.0F / 127);
    kernels.round_to_bytes(floats, head.head_size, *step, reinterpret_cast<uint8_t*>(scratch));
    numbers.Write(scratch);
  });
}

size_t SharedPrefix(std::span<const Token> a, std::span<const Token> b) {
  return static_cast<size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
}

uint64_t KvCache::Bytes(const Checkpoint& checkpoint, size_t context, KvType type) {
  const size_t window_slots = WindowSlots(checkpoint, context);
  uint64_t bytes = 0;
  for (const LayerWeights& layer : checkpoint.layers) {
    const size_t slots = layer.config.window != 0 ? window_slots : context;
    bytes = CheckedAdd(bytes, LayerBytes(checkpoint.shape, layer.config, type, slots));
  }
  return bytes;
}

KvCache::KvCache(const Checkpoint& checkpoint, size_t context, KvType type)
    : checkpoint_(&checkpoint),
      context_(context),
      type_(type),
      window_(std::min(checkpoint.widest_window(), context)),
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
    next += LayerBytes(checkpoint.shape, checkpoint.layers[layer].config, type, slots);
  }
}

void KvCache::CheckFits(std::span<const Token> tokens) const {
  if (tokens.size() > context_ - size()) {
    Fail(Fault::kContextFull, "{} tokens do not fit in a context of {}", size() + tokens.size(),
         context_);
  }
  for (const Token token : tokens) checkpoint_->shape.Check(token);
}

void KvCache::Append(std::span<const Token> tokens) {
  if (const size_t start = StartToFit(tokens.size()); start != window_start_) {
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (!IsWindowed(i)) continue;
      layers_[i].Copy(layers_[i], SlotOf(i, start), WindowSlotOf(start, start), size() - start);
    }
    window_start_ = start;
  }
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  if (size() > inputs_start_ + kKeptInputs) inputs_start_ = size() - kKeptInputs;
}

size_t KvCache::Reusable(size_t count) const {
  count = std::min(count, size());
  return CoversWindow(window_start_, count) ? count : 0;
}

void KvCache::Truncate(size_t count) {
  tokens_.resize(Reusable(count));
  if (tokens_.empty()) window_start_ = inputs_start_ = 0;
}

void KvCache::CopyPrefix(const KvCache& from, size_t count) {
  count = from.Reusable(std::min(count, context_));
  Assign(from.tokens().first(count), count > 0 ? from.window_start_ : 0);
  for (size_t i = 0; i < layers_.size(); ++i) {
    if (Convolves(i)) continue;
    const size_t first = IsWindowed(i) ? window_start_ : 0;
    layers_[i].Copy(from.layers_[i], from.SlotOf(i, first), SlotOf(i, first), count - first);
  }
}

std::span<const Token> KvCache::Rewind(std::span<const Token> text) {
  Truncate(SharedPrefix(text, tokens_));
  return text.subspan(size());
}

size_t KvCache::SlotOf(size_t layer, size_t token) const {
  return IsWindowed(layer) ? WindowSlotOf(token, window_start_) : token;
}

float* KvCache::ConvolutionInputs(size_t layer, size_t token) const {
  return reinterpret_cast<float*>(layers_[layer].storage()) +
         token % kKeptInputs * checkpoint_->shape.dim;
}

// A replay starts from wrong inputs, and each convolution carries the error two tokens further.
// Attention does not spread it, as it reads the stored keys and values. So two tokens for each
// convolution layer leave every layer's last two inputs with the bits that they first had.
std::vector<Token> KvCache::TakeBackForReplay() {
  constexpr size_t kReach = kConvTaps - 1;
  if (inputs_start_ == 0 || inputs_start_ + kReach <= size()) return {};
  size_t first = size();
  for (size_t i = 0; i < layers_.size(); ++i) first -= Convolves(i) ? std::min(first, kReach) : 0;
  inputs_start_ = first == 0 ? 0 : size() - std::min(size(), kReach);
  std::vector<Token> last(tokens_.begin() + static_cast<ptrdiff_t>(first), tokens_.end());
  tokens_.resize(first);
  return last;
}

// Where the windowed layers must begin, to have room for `count` more tokens.
size_t KvCache::StartToFit(size_t count) const {
  const bool fits = WindowSlotOf(size() + count, window_start_) <= window_slots_;
  return fits ? window_start_ : size() - WindowAndMargin(window_);
}

// The caller must then fill the rows, of the windowed layers from window_start() on.
void KvCache::Assign(std::span<const Token> tokens, size_t window_start) {
  tokens_.assign(tokens.begin(), tokens.end());
  inputs_start_ = size();
  window_start_ = window_start;
  window_start_ = StartToFit(0);
}

template <class Visit>
void KvCache::ForEachRow(size_t token, const Visit& visit) const {
  for (const bool windowed : {false, true}) {
    if (windowed && token < window_start_) return;
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      if (IsWindowed(layer) == windowed && !Convolves(layer)) visit(layer);
    }
  }
}

size_t KvCache::RowBytes(bool with_windows) const {
  size_t rows = 0;
  for (size_t i = 0; i < layers_.size(); ++i) {
    if (!Convolves(i) && (with_windows || !IsWindowed(i))) ++rows;
  }
  return rows * KvLayer::RowBytes(checkpoint_->shape, type_);
}

std::vector<std::byte> KvCache::ExportRows(size_t token) const {
  std::vector<std::byte> rows(RowBytes(token >= window_start_));
  std::byte* row = rows.data();
  ForEachRow(token, [&](size_t layer) {
    layers_[layer].ExportRow(SlotOf(layer, token), row);
    row += KvLayer::RowBytes(checkpoint_->shape, type_);
  });
  return rows;
}

void KvCache::Import(std::span<const Token> tokens, std::span<const ullm::Bytes> rows) {
  const size_t whole = RowBytes(true);
  size_t count = 0;
  size_t window_start = 0;
  for (size_t end = 1, start = 0; end <= std::min(tokens.size(), context_); ++end) {
    if (rows[end - 1].size() < whole) start = end;
    // One token less, as a caller takes the last one back to get its logits.
    if (!CoversWindow(start, end - 1)) continue;
    count = end;
    window_start = start;
  }
  Assign(tokens.first(count), window_start);

  // A few tokens at a time, layer by layer, so that a cache line is filled while it is in the L2.
  const size_t row_bytes = KvLayer::RowBytes(checkpoint_->shape, type_);
  for (size_t done = 0; done < count; done += kKvLanes) {
    const size_t end = std::min(count, done + kKvLanes);
    size_t offset = 0;
    ForEachRow(end - 1, [&](size_t layer) {
      for (size_t i = done; i < end; ++i) {
        if (IsWindowed(layer) && i < window_start_) continue;
        layers_[layer].ImportRow(SlotOf(layer, i), &rows[i][offset]);
      }
      offset += row_bytes;
    });
  }
}

}  // namespace ullm
