#include "ullm/model/kv_cache.h"

#include <cstring>

namespace ullm {
namespace {

template <class Stored>
void StoreKey(const KvHead& head, size_t position, const Stored* key) {
  constexpr size_t kDepth = kKvDepth<Stored>;
  const size_t lane = position % kKvLanes;
  Stored* column =
      reinterpret_cast<Stored*>(head.keys) + (position - lane) * head.padded_size + lane * kDepth;
  const size_t count = head.head_size;
  for (size_t i = 0; i < count; i += kDepth) {
    std::memcpy(column + i * kKvLanes, key + i, kDepth * sizeof(Stored));
  }
}

template <class Stored>
void StoreValue(const KvHead& head, size_t position, const Stored* value) {
  constexpr size_t kDepth = kKvDepth<Stored>;
  const size_t within = position % kDepth;
  Stored* row =
      reinterpret_cast<Stored*>(head.values) + (position - within) * head.padded_size + within;
  const size_t count = head.head_size;
  for (size_t i = 0; i < count; ++i) row[i * kDepth] = value[i];
}

// Returns the step.
float Quantize(const Kernels& kernels, const float* values, size_t count, uint8_t* levels) {
  const float step = kernels.peak(values, count) * (1.0F / 127);
  kernels.round_to_bytes(values, count, step, levels);
  return step;
}

}  // namespace

KvCache::Sizes::Sizes(const Shape& shape, size_t context, KvType type) {
  // This many positions make each array whole 128-byte lines, which threads then never share.
  const uint64_t positions = RoundUp(context, 64);
  const uint64_t number_bytes = type == KvType::kQ8 ? 1 : sizeof(float);
  numbers = positions * RoundUp(shape.head_size, kKvLanes) * number_bytes;
  steps = type == KvType::kQ8 ? positions * sizeof(float) : 0;
}

uint64_t KvCache::Bytes(const Shape& shape, size_t context, KvType type) {
  return CheckedMultiply(Sizes(shape, context, type).total(),
                         uint64_t{shape.layers} * shape.kv_heads);
}

KvCache::KvCache(const Shape& shape, size_t context, KvType type)
    : type_(type),
      heads_(shape.kv_heads),
      head_size_(shape.head_size),
      sizes_(shape, context, type) {
  const uint64_t bytes = Bytes(shape, context, type);
  try {
    storage_ = Buffer<std::byte>(bytes);
  } catch (const Error&) {
    Fail(Fault::kMemory, "out of memory: a context of {} tokens needs {}; ask for a shorter one",
         context, FormatBytes(bytes));
  }
}

KvHead KvCache::Head(size_t layer, size_t head) const {
  std::byte* keys = storage_.data() + (layer * heads_ + head) * static_cast<size_t>(sizes_.total());
  std::byte* values = keys + sizes_.numbers;
  std::byte* steps = values + sizes_.numbers;
  return {.type = type_,
          .head_size = head_size_,
          .padded_size = RoundUp(head_size_, kKvLanes),
          .keys = keys,
          .values = values,
          .key_steps = reinterpret_cast<float*>(steps),
          .value_steps = reinterpret_cast<float*>(steps + sizes_.steps)};
}

void StoreKv(const Kernels& kernels, const KvHead& head, size_t position, const float* key,
             const float* value, std::byte* scratch) {
  if (head.type == KvType::kF32) {
    StoreKey(head, position, key);
    StoreValue(head, position, value);
    return;
  }
  auto* levels = reinterpret_cast<uint8_t*>(scratch);
  head.key_steps[position] = Quantize(kernels, key, head.head_size, levels);
  StoreKey(head, position, levels);
  head.value_steps[position] = Quantize(kernels, value, head.head_size, levels);
  StoreValue(head, position, levels);
}

}  // namespace ullm
