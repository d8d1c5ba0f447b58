// Reading and writing nlohmann/json's documents, within limits and with errors that say what is
// wrong. A source file that holds or builds a Value includes <nlohmann/json.hpp> itself. Use
// Parse() and Dump() in place of the library's own, which are slow to compile and have no limits.
#ifndef ULLM_BASE_JSON_H_
#define ULLM_BASE_JSON_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "ullm/base/bytes.h"
#include "ullm/base/error.h"

namespace ullm::json {

// Members keep their order, so finding or adding one by its key takes linear time.
using Value = nlohmann::ordered_json;

struct Options {
  size_t max_bytes = size_t{16} << 20;
  size_t max_values = 500'000;
  size_t max_depth = 64;
  bool allow_nan = false;  // NaN, Infinity and -Infinity, as Python writes them.
};

// Takes UTF-8, or UTF-16 with a byte order mark. A repeated key is an Error.
Value Parse(Bytes text, const Options& options = {});

// Errors name the file.
Value ReadFile(const std::string& path);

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

// The longest string, and the longest stretch with neither a string nor a number in it.
inline constexpr size_t kMaxStretch = size_t{2} << 20;

// Text for nlohmann/json's parser. The parser keeps all that it has read since the last string or
// number began, and spells it out several times over in an error, so it is given only a stretch.
class Input {
 public:
  struct Iterator {
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = char;

    char operator*() const { return *input->at_; }
    Iterator& operator++() { return ++input->at_, *this; }
    bool operator==(const Iterator& /*end*/) const { return input->AtEnd(); }

    Input* input;
  };

  explicit Input(std::string_view text) : text_(text) { Extend(); }

  Iterator begin() { return {this}; }
  Iterator end() { return {this}; }

  // Call this after each key, string and number.
  void Extend() { stop_ = at_ + std::min(text_.size() - offset(), kMaxStretch); }

  size_t offset() const { return static_cast<size_t>(at_ - text_.data()); }  // Of the next byte.

 private:
  bool AtEnd() const {
    if (at_ != stop_) return false;
    if (offset() == text_.size()) return true;
    Fail(Fault::kUnsupported, "its JSON has a string or a gap over the limit of {}, at offset {}",
         FormatBytes(kMaxStretch), offset() - kMaxStretch);
  }

  std::string_view text_;
  const char* at_ = text_.data();
  const char* stop_ = nullptr;
};

}  // namespace ullm::json

#endif  // ULLM_BASE_JSON_H_
