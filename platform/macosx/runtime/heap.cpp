// malloc. Blocks of one size share a slab, which is a mapping of its own. A slab that empties goes
// back to the system, unless no other of its size has room: a loop must not map one on every turn.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>

#include "platform/macosx/darwin.h"

namespace ullm::platform {
namespace {

constexpr size_t kAlignment = 16;  // What AltiVec needs.
constexpr size_t kSmallestSlab = size_t{64} << 10;
constexpr size_t kLargestReusedBlock = size_t{512} << 10;
constexpr size_t kLargestRequest = SIZE_MAX - kSmallestSlab;  // Rounding up must not wrap.

struct alignas(kAlignment) Slab {
  size_t size;
  size_t block_size;
  std::byte* untouched;
  std::byte* freed = nullptr;  // Each free block begins with the address of the next.
  size_t blocks_in_use = 0;
  Slab* next = nullptr;   // In its shelf, which lists the slabs of one block size that have room.
  Slab** link = nullptr;  // What points to it there.

  bool IsFull() const {
    return freed == nullptr && ToWord(this) + size - ToWord(untouched) < block_size;
  }

  std::byte* Take() {
    ++blocks_in_use;
    if (freed == nullptr) return std::exchange(untouched, untouched + block_size);
    return std::exchange(freed, *reinterpret_cast<std::byte**>(freed));
  }

  void Link(Slab*& shelf) {
    link = &shelf;
    next = std::exchange(shelf, this);
    if (next != nullptr) next->link = &next;
  }

  void Unlink() const {
    *link = next;
    if (next != nullptr) next->link = link;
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
  std::byte* pages = AllocatePages(size);
  return pages == nullptr ? nullptr : new (pages) Slab{size, block_size, pages + sizeof(Slab)};
}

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

constinit std::mutex mutex;
constinit std::array<Slab*, Classify(kLargestReusedBlock).index + 1> shelves{};

Label TakeBlock(size_t size) {
  if (size > kLargestReusedBlock) {
    Slab* slab = MapSlab(size);
    return {slab, slab == nullptr ? nullptr : slab->Take()};
  }
  const auto [index, block_size] = Classify(size);
  const std::lock_guard lock(mutex);
  Slab* slab = shelves[index] != nullptr ? shelves[index] : MapSlab(block_size);
  if (slab == nullptr) return {};
  if (shelves[index] == nullptr) slab->Link(shelves[index]);
  std::byte* block = slab->Take();
  if (slab->IsFull()) slab->Unlink();
  return {slab, block};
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
  Slab* slab = label.slab;
  if (slab->block_size <= kLargestReusedBlock) {
    const std::lock_guard lock(mutex);
    Slab*& shelf = shelves[Classify(slab->block_size).index];
    if (slab->IsFull()) slab->Link(shelf);
    *reinterpret_cast<std::byte**>(label.block) = std::exchange(slab->freed, label.block);
    if (--slab->blocks_in_use > 0 || (shelf == slab && slab->next == nullptr)) return;
    slab->Unlink();
  }
  munmap(slab, slab->size);
}

}  // namespace

extern "C" {

void* malloc(size_t size) noexcept { return Allocate(size, kAlignment); }

void* aligned_alloc(size_t alignment, size_t size) noexcept { return Allocate(size, alignment); }

void free(void* pointer) noexcept {
  if (pointer != nullptr) Release(LabelOf(pointer));
}

}  // extern "C"

}  // namespace ullm::platform
