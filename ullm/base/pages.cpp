#include "ullm/base/pages.h"

#include "platform/platform.h"

namespace ullm {

void PageReleaser::operator()(const std::byte* pages) const { platform::ReleasePages(pages, size); }

Pages AllocatePages(uint64_t bytes) {
  const size_t size = CheckedSize(bytes);
  if (size == 0) return {};
  std::byte* pages = platform::AllocatePages(size);
  if (pages == nullptr) {
    const bool fills_address_space = sizeof(size_t) == 4 && size >= size_t{1} << 30;
    Fail(Fault::kMemory, "out of memory: there is no room for {}{}", FormatBytes(bytes),
         fills_address_space ? " in a 32-bit program; use the 64-bit build" : "");
  }
  return Pages(pages, {size});
}

}  // namespace ullm
