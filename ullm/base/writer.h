#ifndef ULLM_BASE_WRITER_H_
#define ULLM_BASE_WRITER_H_

#include <utility>
#include <vector>

#include "ullm/base/byte_order.h"

namespace ullm {

// Reader's opposite: lays numbers and bytes end to end in memory.
class Writer {
 public:
  explicit Writer(ByteOrder order) : order_(order) {}

  template <Number T>
  void Write(T value) {
    bytes_.resize(bytes_.size() + sizeof(T));
    Store(&bytes_[bytes_.size() - sizeof(T)], value, order_);
  }

  void Append(Bytes bytes) { bytes_.insert(bytes_.end(), bytes.begin(), bytes.end()); }
  void AppendZeros(size_t count) { bytes_.resize(bytes_.size() + count); }

  ByteOrder order() const { return order_; }
  Bytes bytes() const { return bytes_; }
  std::vector<std::byte> Release() && { return std::move(bytes_); }

 private:
  std::vector<std::byte> bytes_;
  ByteOrder order_;
};

}  // namespace ullm

#endif  // ULLM_BASE_WRITER_H_
