#ifndef TESTS_SUPPORT_GUARDED_H_
#define TESTS_SUPPORT_GUARDED_H_

#include <sys/mman.h>
#include <unistd.h>

#include <span>

#include "ullm/base/pages.h"

namespace ullm {

// An array between two pages that fault when touched. It ends `slack` bytes before the second.
template <class T>
class Guarded {
 public:
  explicit Guarded(size_t size, size_t slack = 0) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t inside = RoundUp(size * sizeof(T) + slack, page);
    pages_ = Buffer<std::byte>{inside + 2 * page};
    std::byte* after = pages_.data() + page + inside;
    mprotect(pages_.data(), page, PROT_NONE);
    mprotect(after, page, PROT_NONE);
    span_ = {reinterpret_cast<T*>(after - slack) - size, size};
  }

  std::span<T> span() const { return span_; }
  T* data() const { return span_.data(); }
  T& operator[](size_t index) const { return span_[index]; }

 private:
  Buffer<std::byte> pages_;
  std::span<T> span_;
};

}  // namespace ullm

#endif  // TESTS_SUPPORT_GUARDED_H_
