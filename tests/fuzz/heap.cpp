// Takes the place of the platform's pages. On the heap, a file, an activation or a KV cache has
// ends that AddressSanitizer watches, and a size that can be bounded.

#include <cstring>
#include <new>

#include "platform/platform.h"

namespace ullm::platform {
namespace {

constexpr std::align_val_t kPageAlignment{128};

}  // namespace

// A file that cannot be mapped is read.
const std::byte* MapReadOnly(Handle /*file*/, size_t /*size*/) noexcept { return nullptr; }
void PrefetchMapping(const std::byte* /*pages*/, size_t /*size*/) noexcept {}
void EvictMapping(const std::byte* /*pages*/, size_t /*size*/) noexcept {}

std::byte* AllocatePages(size_t size) noexcept {
  return static_cast<std::byte*>(std::memset(operator new(size, kPageAlignment), 0, size));
}

void ReleasePages(const std::byte* pages, size_t /*size*/) noexcept {
  operator delete(const_cast<std::byte*>(pages), kPageAlignment);
}

}  // namespace ullm::platform
