#include "ullm/formats/json/document.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/text/utf8.h"

namespace ullm::json {
namespace {

// Whether the member `key` is there. It is an Error if it is, but is not of the right `kind`.
bool Has(const Value& member, bool is_right, std::string_view key, std::string_view kind) {
  if (is_right || member.is_null()) return is_right;
  const std::string text =
      member.is_number_float() ? Format("{}", member.get<double>()) : Dump(member);
  Fail(Fault::kMalformed, "{} is {}, but should be {}", Quote(key), Quote(text), kind);
}

}  // namespace

std::string Dump(const Value& value, int indent) {
  const std::string text =
      value.dump(indent == 0 ? -1 : indent, ' ', false, Value::error_handler_t::replace);
  // The library escapes only the control characters below U+0020.
  std::string escaped;
  for (std::string_view rest = text; !rest.empty();) {
    const Character character = FirstCharacter(rest);
    if (character.code >= 0x7F && character.code <= 0x9F) {
      escaped += Format("\\u{:04x}", uint32_t{character.code});
    } else {
      escaped += rest.substr(0, character.size);
    }
    rest.remove_prefix(character.size);
  }
  return escaped;
}

const Value& Member(const Value& object, std::string_view key) {
  static const Value kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

std::optional<int64_t> AsInteger(const Value& value) {
  if (value.is_number_float()) {
    constexpr double kMaxExact = 0x1p53;
    const auto number = value.get<double>();
    if (!std::isfinite(number) || std::abs(number) > kMaxExact) return std::nullopt;
    const auto whole = static_cast<int64_t>(number);
    return static_cast<double>(whole) == number ? std::optional(whole) : std::nullopt;
  }
  if (!value.is_number()) return std::nullopt;
  if (value.is_number_unsigned() && !std::in_range<int64_t>(value.get<uint64_t>())) {
    return std::nullopt;
  }
  return value.get<int64_t>();
}

std::optional<bool> FindBoolean(const Value& object, std::string_view key) {
  const Value& member = Member(object, key);
  if (!Has(member, member.is_boolean(), key, "true or false")) return std::nullopt;
  return member.get<bool>();
}

std::optional<int64_t> FindInteger(const Value& object, std::string_view key) {
  const Value& member = Member(object, key);
  const auto integer = AsInteger(member);
  return Has(member, integer.has_value(), key, "a whole number") ? integer : std::nullopt;
}

std::optional<double> FindNumber(const Value& object, std::string_view key) {
  const Value& member = Member(object, key);
  const bool is_finite = member.is_number() && std::isfinite(member.get<double>());
  if (!Has(member, is_finite, key, "a number")) return std::nullopt;
  return member.get<double>();
}

std::optional<std::string_view> FindString(const Value& object, std::string_view key) {
  const Value& member = Member(object, key);
  if (!Has(member, member.is_string(), key, "a string")) return std::nullopt;
  return member.get_ref<const std::string&>();
}

const Value& FindArray(const Value& object, std::string_view key) {
  const Value& member = Member(object, key);
  Has(member, member.is_array(), key, "an array");
  return member;
}

const Value& FindObject(const Value& object, std::string_view key) {
  const Value& member = Member(object, key);
  Has(member, member.is_object(), key, "an object");
  return member;
}

}  // namespace ullm::json
