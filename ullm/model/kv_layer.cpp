#include "ullm/model/kv_layer.h"

#include <cstring>
#include <vector>

#include "ullm/base/error.h"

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

  void Read(void* destination) const {
    ForEachGroup(
        [to = static_cast<std::byte*>(destination)](const std::byte* group, size_t i, size_t size) {
          std::memcpy(to + i, group, size);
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

// Returns the step.
float Quantize(const Kernels& kernels, const float* values, size_t count, std::byte* levels) {
  const float step = kernels.peak(values, count) * (1.0F / 127);
  kernels.round_to_bytes(values, count, step, reinterpret_cast<uint8_t*>(levels));
  return step;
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
        numbers.Read(row += sizeof(float));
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

void KvLayer::Move(size_t from, size_t to, size_t count) const {
  if (from == to) return;
  std::vector<std::byte> row(RowBytes(*shape_, type_));
  for (size_t done = 0; done < count; ++done) {
    const size_t i = to < from ? done : count - 1 - done;
    ExportRow(from + i, row.data());
    ImportRow(to + i, row.data());
  }
}

void StoreKey(const Kernels& kernels, const KvHead& head, size_t slot, const float* key,
              std::byte* scratch) {
  if (head.type == KvType::kF32) return KeyAt(head, slot).Write(key);
  head.key_steps[slot] = Quantize(kernels, key, head.head_size, scratch);
  KeyAt(head, slot).Write(scratch);
}

void StoreValue(const Kernels& kernels, const KvHead& head, size_t slot, const float* value,
                std::byte* scratch) {
  if (head.type == KvType::kF32) return ValueAt<float>(head, slot).Write(value);
  head.value_steps[slot] = Quantize(kernels, value, head.head_size, scratch);
  ValueAt<uint8_t>(head, slot).Write(scratch);
}

void LoadKey(const KvHead& head, size_t slot, float* key) {
  if (head.type == KvType::kF32) return KeyAt(head, slot).Read(key);
  KeyAt(head, slot).ForEachGroup([&](const std::byte* group, size_t first, size_t size) {
    for (size_t i = 0; i < size; ++i) {
      key[first + i] =
          static_cast<float>(std::to_integer<int>(group[i]) - kKvZero) * head.key_steps[slot];
    }
  });
}

}  // namespace ullm
