// malloc. Blocks of one size share a slab, which is a mapping of its own. A slab that empties goes
// back to the system, but each size keeps one, so that a loop does not map and unmap on every turn.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>

#include "platform/macosx/kernel.h"

namespace ullm::darwin {
namespace {

constexpr size_t kAlignment = 16;  // What AltiVec needs.
constexpr size_t kSmallestSlab = size_t{64} << 10;
constexpr size_t kLargestReusedBlock = size_t{512} << 10;
constexpr size_t kLargestRequest = SIZE_MAX - kSmallestSlab;  // Rounding up must not wrap.

struct FreeBlock {
  FreeBlock* next;
};

struct alignas(kAlignment) Slab {
  size_t size;
  size_t block_size;
  std::byte* untouched;
  FreeBlock* freed = nullptr;
  size_t blocks_in_use = 0;
  Slab* previous = nullptr;
  Slab* next = nullptr;

  bool IsFull() const {
    return freed == nullptr && ToWord(this) + size - ToWord(untouched) < block_size;
  }

  std::byte* Take() {
    ++blocks_in_use;
    if (freed == nullptr) return std::exchange(untouched, untouched + block_size);
    return reinterpret_cast<std::byte*>(std::exchange(freed, freed->next));
  }

  void Give(std::byte* block) {
    --blocks_in_use;
    freed = new (block) FreeBlock{freed};
  }
};

// Stored just before each block that malloc returns.
struct alignas(kAlignment) Label {
  Slab* slab;
  std::byte* block;
};

Label& LabelOf(void* pointer) { return static_cast<Label*>(pointer)[-1]; }

Slab* MapSlab(size_t block_size) {
  const size_t size = std::max(RoundUp(sizeof(Slab) + block_size, kPageSize), kSmallestSlab);
  std::byte* pages = MapZeros(size);
  return pages == nullptr ? nullptr : new (pages) Slab{size, block_size, pages + sizeof(Slab)};
}

void UnmapSlab(Slab* slab) { Call(Bsd::kMunmap, slab, slab->size); }

// The slabs of one block size that have room.
class Shelf {
 public:
  Label Take(size_t block_size) {
    const std::lock_guard lock(mutex_);
    if (first_ == nullptr) {
      first_ = spare_ != nullptr ? std::exchange(spare_, nullptr) : MapSlab(block_size);
      if (first_ == nullptr) return {};
    }
    const Label label{first_, first_->Take()};
    if (first_->IsFull()) Unlink(first_);
    return label;
  }

  void Give(Slab* slab, std::byte* block) {
    const std::lock_guard lock(mutex_);
    if (slab->IsFull()) Link(slab);
    slab->Give(block);
    if (slab->blocks_in_use > 0) return;
    Unlink(slab);
    if (Slab* surplus = std::exchange(spare_, slab)) UnmapSlab(surplus);
  }

 private:
  void Link(Slab* slab) {
    slab->next = std::exchange(first_, slab);
    if (slab->next != nullptr) slab->next->previous = slab;
  }

  void Unlink(Slab* slab) {
    (slab->previous != nullptr ? slab->previous->next : first_) = slab->next;
    if (slab->next != nullptr) slab->next->previous = slab->previous;
    slab->previous = slab->next = nullptr;
  }

  std::mutex mutex_;
  Slab* first_ = nullptr;
  Slab* spare_ = nullptr;
};

struct SizeClass {
  size_t index;
  size_t block_size;
};

// Sizes go up by 16 to 128, and from there by four steps to each doubling.
constexpr SizeClass Classify(size_t size) {
  constexpr size_t kSteps = 4;
  const size_t units = (size - 1) / kAlignment;
  const size_t doublings = std::bit_width(units / (2 * kSteps));
  const size_t step = units >> doublings;
  return {doublings * kSteps + step, (step + 1) * kAlignment << doublings};
}

constinit std::array<Shelf, Classify(kLargestReusedBlock).index + 1> shelves;

Label TakeBlock(size_t size) {
  if (size <= kLargestReusedBlock) {
    const SizeClass size_class = Classify(size);
    return shelves[size_class.index].Take(size_class.block_size);
  }
  Slab* slab = MapSlab(size);
  return {slab, slab == nullptr ? nullptr : slab->Take()};
}

void* Allocate(size_t size, size_t alignment) {
  alignment = std::max(alignment, kAlignment);
  size_t needed = 0;
  if (__builtin_add_overflow(size, alignment, &needed) || needed > kLargestRequest) return nullptr;
  const Label label = TakeBlock(needed);
  if (label.slab == nullptr) return nullptr;
  void* pointer = label.block + alignment - (ToWord(label.block) & (alignment - 1));
  LabelOf(pointer) = label;
  return pointer;
}

void Release(Label label) {
  const size_t size = label.slab->block_size;
  if (size > kLargestReusedBlock) return UnmapSlab(label.slab);
  shelves[Classify(size).index].Give(label.slab, label.block);
}

}  // namespace

extern "C" {

void* malloc(size_t size) noexcept { return Allocate(size, kAlignment); }

void* aligned_alloc(size_t alignment, size_t size) noexcept { return Allocate(size, alignment); }

void free(void* pointer) noexcept {
  if (pointer != nullptr) Release(LabelOf(pointer));
}

}  // extern "C"

}  // namespace ullm::darwin
