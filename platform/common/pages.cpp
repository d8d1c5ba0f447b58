// Memory and mapped files.
#include <algorithm>

#include "platform/common/posix.h"

namespace ullm::platform {
namespace {

std::byte* Map(std::byte* address, size_t size, int access, int flags, Handle file = -1) {
  void* pages = mmap(address, size, access, flags, file, 0);
  return reinterpret_cast<intptr_t>(pages) == -1 ? nullptr : static_cast<std::byte*>(pages);
}

}  // namespace

// On Darwin a private mapping raises no SIGBUS when its file shrinks.
const std::byte* MapReadOnly(Handle file, size_t size) noexcept {
  return Map(nullptr, size, PROT_READ, kIsDarwin ? MAP_SHARED : MAP_PRIVATE, file);
}

std::byte* AllocatePages(size_t size) noexcept {
  constexpr size_t kPiece = size_t{1} << 30;
  constexpr int kFlags = MAP_PRIVATE | MAP_ANON;
  const bool in_pieces = kIsDarwin && sizeof(size_t) == 8 && size > kPiece;
  // xnu pages out an anonymous mapping of 4 GiB or more wrongly, so the range is only reserved.
  std::byte* pages = Map(nullptr, size, in_pieces ? PROT_NONE : PROT_READ | PROT_WRITE, kFlags);
  for (size_t at = 0; in_pieces && pages != nullptr && at < size; at += kPiece) {
    const size_t piece = std::min(kPiece, size - at);
    if (Map(pages + at, piece, PROT_READ | PROT_WRITE, kFlags | MAP_FIXED) != nullptr) continue;
    munmap(pages, size);
    return nullptr;
  }
  return pages;
}

void ReleasePages(const std::byte* pages, size_t size) noexcept {
  if (kIsDarwin) PeakMemory();
  munmap(const_cast<std::byte*>(pages), size);
}

// 10.4 ignores MADV_WILLNEED, and reads ahead only for consecutive faults. The kernels read several
// distant rows at once, which from a cold file would cost a seek for each page. Linux copes.
void PrefetchMapping(const std::byte* pages, size_t size) noexcept {
  if (!kIsDarwin || size > PhysicalMemory()) return;  // Or the start would be evicted unused.
  for (size_t at = 0; at < size; at += 4096) {
    [[maybe_unused]] const std::byte touched = static_cast<const volatile std::byte*>(pages)[at];
  }
}

// xnu takes clean pages back when it needs them.
void EvictMapping([[maybe_unused]] const std::byte* pages, [[maybe_unused]] size_t size) noexcept {
#ifndef ULLM_DARWIN
  madvise(const_cast<std::byte*>(pages), size, MADV_DONTNEED);
#endif
}

}  // namespace ullm::platform
