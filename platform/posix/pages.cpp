#include <sys/mman.h>

#include "platform/platform.h"

namespace ullm::platform {
namespace {

std::byte* Map(size_t size, int protection, int flags, Handle file) {
  void* pages = mmap(nullptr, size, protection, flags, file, 0);
  return pages == MAP_FAILED ? nullptr : static_cast<std::byte*>(pages);
}

}  // namespace

const std::byte* MapReadOnly(Handle file, size_t size) noexcept {
#ifdef __APPLE__
  return Map(size, PROT_READ, MAP_SHARED, file);  // A private one raises no SIGBUS if it shrinks.
#else
  return Map(size, PROT_READ, MAP_PRIVATE, file);
#endif
}

std::byte* AllocatePages(size_t size) noexcept {
  return Map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1);
}

void ReleasePages(const std::byte* pages, size_t size) noexcept {
  munmap(const_cast<std::byte*>(pages), size);
}

// The kernel's own read-ahead already serves several streams at once.
void PrefetchMapping(const std::byte* /*pages*/, size_t /*size*/) noexcept {}

void EvictMapping(const std::byte* pages, size_t size) noexcept {
  madvise(const_cast<std::byte*>(pages), size, MADV_DONTNEED);
}

}  // namespace ullm::platform
