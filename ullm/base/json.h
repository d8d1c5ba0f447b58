// Reading and writing nlohmann/json's documents, within limits and with errors that say what is
// wrong. A source file that holds or builds a Value includes <nlohmann/json.hpp> itself. Use
// Parse() and Dump() in place of the library's own, which are slow to compile and have no limits.
#ifndef ULLM_BASE_JSON_H_
#define ULLM_BASE_JSON_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "ullm/base/bytes.h"

namespace ullm::json {

// Members keep their order, so finding or adding one by its key takes linear time.
using Value = nlohmann::ordered_json;

// The longest string, and the longest stretch with neither a string nor a number in it.
inline constexpr size_t kMaxStretch = size_t{2} << 20;

struct Options {
  size_t max_bytes = size_t{16} << 20;
  size_t max_values = 500'000;
  size_t max_depth = 64;
  bool allow_nan = false;  // NaN, Infinity and -Infinity, as Python writes them.
};

// For lists too long to keep as a tree. It is offered each entry at {"a": {"b": {"c": entry}}} with
// its three keys, an array's being empty, and says whether it has taken the entry out of the tree.
using Path = std::array<std::string_view, 3>;
using Take = std::function<bool(const Path& path, const Value& entry)>;

// Takes UTF-8, or UTF-16 with a byte order mark. A repeated key is an Error.
Value Parse(Bytes text, const Options& options = {}, const Take& take = {});

// On one line, or with `indent` spaces for each level. Control characters are escaped, bytes that
// are not UTF-8 become U+FFFD, and numbers that are not finite become null.
std::string Dump(const Value& value, int indent = 0);

// Null if `object` has no such member, or is not an object.
const Value& Member(const Value& object, std::string_view key);

// Empty unless `value` is a whole number, such as 576 or 576.0, that fits.
std::optional<int64_t> AsInteger(const Value& value);

// Each is empty if the member is absent or null. One of another kind is an Error that names the
// key.
std::optional<bool> FindBoolean(const Value& object, std::string_view key);
std::optional<int64_t> FindInteger(const Value& object, std::string_view key);
std::optional<double> FindNumber(const Value& object, std::string_view key);  // Finite.
std::optional<std::string_view> FindString(const Value& object, std::string_view key);

// Likewise, but an absent member gives null, over which a loop runs no times.
const Value& FindArray(const Value& object, std::string_view key);
const Value& FindObject(const Value& object, std::string_view key);

}  // namespace ullm::json

#endif  // ULLM_BASE_JSON_H_
