// JSON values, to read and to write. nlohmann/json does the parsing, out of sight in json.cpp.
#ifndef ULLM_FORMATS_JSON_JSON_H_
#define ULLM_FORMATS_JSON_JSON_H_

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ullm/base/byte_order.h"

namespace ullm {

inline constexpr size_t kMaxJsonBytes = size_t{16} << 20;
inline constexpr size_t kMaxJsonValues = 500'000;
inline constexpr size_t kMaxJsonDepth = 64;

// Json(Json::Object{{"name", "tiny"}, {"sizes", Json::Array{64, 172}}}).Dump()
class Json {
 public:
  struct Member;
  using Array = std::vector<Json>;
  using Object = std::vector<Member>;  // In the order written.

  // Implicit, so that a literal reads like JSON.
  constexpr Json();  // null
  Json(bool value);
  template <std::integral T>
  Json(T value);
  Json(double value);
  Json(const char* value);
  Json(std::string_view value);
  Json(std::string value);
  Json(Array value);
  Json(Object value);

  // Each is empty or null if the value is of another kind. An integer is a number too.
  bool is_null() const { return value_.index() == 0; }
  std::optional<bool> boolean() const;
  std::optional<int64_t> integer() const;
  std::optional<double> number() const;
  const std::string* string() const { return std::get_if<std::string>(&value_); }
  const Array* array() const { return std::get_if<Array>(&value_); }
  const Object* object() const { return std::get_if<Object>(&value_); }

  // A member; null if there is none, or if this is no object.
  const Json& operator[](std::string_view key) const;

  // A member that may be absent or null. One of another kind is an Error that names the key.
  std::optional<bool> FindBoolean(std::string_view key) const;
  std::optional<int64_t> FindInteger(std::string_view key) const;
  std::optional<double> FindNumber(std::string_view key) const;
  std::optional<std::string_view> FindString(std::string_view key) const;

  // On one line, or with `indent` spaces for each level. Bytes that are not UTF-8 become U+FFFD,
  // and numbers that are not finite become null.
  std::string Dump(int indent = 0) const;

 private:
  std::variant<std::monostate, bool, int64_t, double, std::string, Array, Object> value_;
};

struct Json::Member {
  std::string key;
  Json value;
};

// Clang needs Member to be complete before these.
constexpr Json::Json() = default;
inline Json::Json(bool value) : value_(value) {}
template <std::integral T>
Json::Json(T value) : value_(static_cast<int64_t>(value)) {}
inline Json::Json(double value) : value_(value) {}
inline Json::Json(const char* value) : value_(std::string(value)) {}
inline Json::Json(std::string_view value) : value_(std::string(value)) {}
inline Json::Json(std::string value) : value_(std::move(value)) {}

// Takes UTF-8 or UTF-16, with or without a BOM. A repeated key is an Error.
Json ParseJson(Bytes bytes);

// As ParseJson, with errors that name the file, and say what a failed download really is.
Json ReadJsonFile(const std::string& path);

}  // namespace ullm

#endif  // ULLM_FORMATS_JSON_JSON_H_
