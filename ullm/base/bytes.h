// Numbers in either byte order, and the reader and the writer that every binary format uses.
#ifndef ULLM_BASE_BYTES_H_
#define ULLM_BASE_BYTES_H_

#include <bit>
#include <boost/endian/conversion.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "ullm/base/error.h"

namespace ullm {

using Bytes = std::span<const std::byte>;

inline Bytes AsBytes(std::string_view text) { return std::as_bytes(std::span(text)); }

inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

enum class ByteOrder : uint8_t { kLittle, kBig };

inline constexpr ByteOrder kNativeOrder =
    std::endian::native == std::endian::big ? ByteOrder::kBig : ByteOrder::kLittle;

constexpr ByteOrder Opposite(ByteOrder order) {
  return order == ByteOrder::kBig ? ByteOrder::kLittle : ByteOrder::kBig;
}

constexpr std::string_view NameOf(ByteOrder order) {
  return order == ByteOrder::kBig ? "big" : "little";
}

// What a file may hold directly. The size of a bool differs between ABIs.
template <class T>
concept Number = std::is_arithmetic_v<T> && !std::is_same_v<T, bool>;

// Unchecked, and at any alignment. Parsers go through Reader instead.
template <Number T>
T Load(const std::byte* at, ByteOrder order) {
  namespace endian = boost::endian;
  const auto* raw = reinterpret_cast<const unsigned char*>(at);
  return order == ByteOrder::kBig ? endian::endian_load<T, sizeof(T), endian::order::big>(raw)
                                  : endian::endian_load<T, sizeof(T), endian::order::little>(raw);
}

template <Number T>
void Store(std::byte* at, T value, ByteOrder order) {
  namespace endian = boost::endian;
  auto* raw = reinterpret_cast<unsigned char*>(at);
  if (order == ByteOrder::kBig) {
    endian::endian_store<T, sizeof(T), endian::order::big>(raw, value);
  } else {
    endian::endian_store<T, sizeof(T), endian::order::little>(raw, value);
  }
}

// A cursor over a file's bytes that cannot leave them. Every binary parser reads through one.
class Reader {
 public:
  Reader(Bytes bytes, ByteOrder order) : bytes_(bytes), order_(order) {}

  // The size is 64 bits wide so that a 32-bit build cannot wrap a file's claim before checking it.
  Bytes Take(uint64_t size) {
    if (size > remaining()) FailShort(size, offset_, remaining());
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
  // Static, so that a Reader can stay in registers.
  [[noreturn, gnu::noinline]] static void FailShort(uint64_t size, size_t offset, size_t found) {
    FailCorrupt("it is cut short or damaged: expected {} bytes at offset {}, found {}", size,
                offset, found);
  }

  Bytes bytes_;
  size_t offset_ = 0;
  ByteOrder order_;
};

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

// Takes a file as it is made, a piece at a time. It may throw to stop the work.
using Sink = std::function<void(Bytes piece)>;

// The usual size of a piece: few system calls, and it stays in a G4's cache.
inline constexpr size_t kSinkPieceBytes = size_t{128} << 10;

}  // namespace ullm

#endif  // ULLM_BASE_BYTES_H_
