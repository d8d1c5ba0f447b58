#ifndef ULLM_BASE_BYTE_ORDER_H_
#define ULLM_BASE_BYTE_ORDER_H_

#include <bit>
#include <boost/endian/conversion.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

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

}  // namespace ullm

#endif  // ULLM_BASE_BYTE_ORDER_H_
