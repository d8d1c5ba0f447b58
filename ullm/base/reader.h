#ifndef ULLM_BASE_READER_H_
#define ULLM_BASE_READER_H_

#include <cstdint>
#include <string_view>

#include "ullm/base/byte_order.h"

namespace ullm {

// A cursor over a file's bytes that cannot leave them. Every binary parser reads through one.
class Reader {
 public:
  Reader(Bytes bytes, ByteOrder order) : bytes_(bytes), order_(order) {}

  // The size is 64 bits wide so that a 32-bit build cannot wrap a file's claim before checking it.
  Bytes Take(uint64_t size) {
    if (size > remaining()) FailShort(size);
    const Bytes taken = bytes_.subspan(offset_, static_cast<size_t>(size));
    offset_ += taken.size();
    return taken;
  }

  std::string_view TakeText(uint64_t size) { return AsText(Take(size)); }

  template <Number T>
  T Read() {
    return Load<T>(Take(sizeof(T)).data(), order_);
  }

  ByteOrder order() const { return order_; }
  size_t offset() const { return offset_; }
  size_t remaining() const { return bytes_.size() - offset_; }

 private:
  [[noreturn]] void FailShort(uint64_t size) const;

  Bytes bytes_;
  size_t offset_ = 0;
  ByteOrder order_;
};

}  // namespace ullm

#endif  // ULLM_BASE_READER_H_
