#include <algorithm>
#include <mutex>

#include "platform/macosx/kernel/bsd.h"
#include "platform/macosx/kernel/mach.h"
#include "platform/platform.h"

namespace ullm::platform {

const std::byte* MapReadOnly(Handle file, size_t size) noexcept {
  return darwin::MapFile(file, size);
}

std::byte* AllocatePages(size_t size) noexcept { return darwin::MapZeros(size); }

void ReleasePages(const std::byte* pages, size_t size) noexcept {
  PeakMemory();
  Call(darwin::Bsd::kMunmap, pages, size);
}

// 10.4 ignores MADV_WILLNEED, and reads ahead only for consecutive faults. The kernels read several
// distant rows at once, which from a cold file would cost a seek for each page.
void PrefetchMapping(const std::byte* pages, size_t size) noexcept {
  if (size > PhysicalMemory()) return;  // The start would be evicted before it was used.
  for (size_t at = 0; at < size; at += darwin::kPageSize) {
    [[maybe_unused]] const std::byte touched = static_cast<const volatile std::byte*>(pages)[at];
  }
}

// Nothing to do: the pages are clean, so xnu takes them back when it needs them.
void EvictMapping(const std::byte* /*pages*/, size_t /*size*/) noexcept {}

// xnu keeps no peak for a live process, so this is also called before each unmapping.
uint64_t PeakMemory() {
  static std::mutex mutex;
  static uint64_t peak = 0;
  const std::lock_guard lock(mutex);
  peak = std::max(peak, darwin::ResidentMemory());
  return peak;
}

}  // namespace ullm::platform
