#ifndef ULLM_BASE_PAGES_H_
#define ULLM_BASE_PAGES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>

#include "platform/platform.h"
#include "ullm/base/error.h"

namespace ullm {

struct PageReleaser {
  size_t size = 0;
  void operator()(const std::byte* pages) const { platform::ReleasePages(pages, size); }
};

// An array on pages of its own: aligned for any vector, zero at first, sharing no cache line with
// anything else, and taking memory only where it is touched.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(uint64_t count) {
    const size_t size = CheckedSize(CheckedMultiply(count, sizeof(T)));
    if (size == 0) return;
    pages_ = {platform::AllocatePages(size), {size}};
    if (pages_) return;
    const bool fills_address_space = sizeof(size_t) == 4 && size >= size_t{1} << 30;
    Fail(Fault::kMemory, "out of memory: there is no room for {}{}", FormatBytes(size),
         fills_address_space ? " in a 32-bit program; use the 64-bit build" : "");
  }

  T* data() const { return reinterpret_cast<T*>(pages_.get()); }
  size_t size() const { return pages_ ? pages_.get_deleter().size / sizeof(T) : 0; }
  std::span<T> span() const { return {data(), size()}; }

 private:
  std::unique_ptr<std::byte, PageReleaser> pages_;
};

}  // namespace ullm

#endif  // ULLM_BASE_PAGES_H_
