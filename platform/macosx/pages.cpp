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

// A hint may be ignored: the pages are clean, so xnu takes them back when it needs them.
void EvictMapping(const std::byte* /*pages*/, size_t /*size*/) noexcept {}

// xnu keeps no peak for a live process, so we look whenever memory is about to fall.
uint64_t PeakMemory() {
  static std::mutex mutex;
  static uint64_t peak = 0;
  const std::lock_guard lock(mutex);
  peak = std::max(peak, darwin::ResidentMemory());
  return peak;
}

}  // namespace ullm::platform
