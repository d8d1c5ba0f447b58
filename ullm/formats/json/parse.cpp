#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/formats/checks/wrong_file.h"
#include "ullm/formats/json/document.h"
#include "ullm/formats/json/input.h"
#include "ullm/text/text_file.h"

namespace ullm::json {
namespace {

// The parser has no NaN or Infinity. This overwrites them with 0 and 1, which give them back when
// multiplied by infinity, and returns their offsets, last first.
std::vector<size_t> MaskNonFinite(std::string& text) {
  std::vector<size_t> offsets;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') in_string = !in_string;
    if (text[at] == '\\') ++at;
    if (in_string) continue;
    const std::string_view rest = std::string_view{text}.substr(at);
    if (!rest.starts_with("NaN") && !rest.starts_with("Infinity")) continue;
    const std::string_view mask = rest[0] == 'N' ? "0.0" : "1.000000";
    text.replace(at, mask.size(), mask);
    offsets.push_back(at);
  }
  std::ranges::reverse(offsets);
  return offsets;
}

// The methods in lower case are nlohmann/json's SAX interface. Its own builder has no limits, takes
// repeated keys, and needs quadratic time for an ordered object.
class Builder {
 public:
  Builder(std::string text, const Options& options) : text_(std::move(text)), options_(options) {
    if (options.allow_nan) non_finite_ = MaskNonFinite(text_);
  }

  Value Run() && {
    Value::sax_parse(input_.begin(), input_.end(), this);
    return std::move(open_.front().values.front());
  }

  bool null() { return Add(nullptr); }
  bool boolean(bool value) { return Add(value); }
  bool number_integer(int64_t value) { return Add(value); }
  bool number_unsigned(uint64_t value) { return Add(value); }
  bool number_float(double value, const std::string& /*text*/) {
    if (non_finite_.empty() || non_finite_.back() >= input_.offset()) return Add(value);
    non_finite_.pop_back();
    return Add(value * std::numeric_limits<double>::infinity());
  }
  bool string(std::string& value) { return Add(std::move(value)); }
  static bool binary(Value::binary_t& /*value*/) { return false; }

  bool start_array(size_t /*size*/) { return Open(); }
  bool end_array() { return Add(Close().values); }

  bool start_object(size_t /*size*/) { return Open(); }
  bool key(std::string& key) {
    input_.Extend();
    open_.back().keys.push_back(std::move(key));
    return true;
  }
  bool end_object() {
    auto [keys, values] = Close();
    std::vector<std::string_view> sorted(keys.begin(), keys.end());
    std::ranges::sort(sorted);
    if (const auto twin = std::ranges::adjacent_find(sorted); twin != sorted.end()) {
      Fail(Fault::kMalformed, "the key {} is repeated", Quote(*twin));
    }
    Value object = Value::object();
    auto& members = object.get_ref<Value::object_t&>();
    members.reserve(keys.size());
    for (size_t i = 0; i < keys.size(); ++i) {
      members.emplace_back(std::move(keys[i]), std::move(values[i]));
    }
    return Add(std::move(object));
  }

  bool parse_error(size_t offset, const std::string& /*token*/, const std::exception& /*error*/) {
    const std::string_view text = text_;
    if (offset > text.size()) Fail(Fault::kMalformed, "its JSON is cut short");
    Fail(Fault::kMalformed, "it is not valid JSON at line {}, near {}",
         1 + std::ranges::count(text.substr(0, offset - 1), '\n'),
         Quote(text.substr(offset - 1, 20)));
  }

 private:
  // An array or an object that has not ended yet.
  struct Container {
    std::vector<std::string> keys;
    Value::array_t values;
  };

  bool Add(Value value) {
    if (++values_ > options_.max_values) {
      Fail(Fault::kUnsupported, "its JSON has more than the limit of {} values",
           options_.max_values);
    }
    if (value.is_string() || value.is_number()) input_.Extend();
    open_.back().values.push_back(std::move(value));
    return true;
  }

  bool Open() {
    if (open_.size() > options_.max_depth) {
      Fail(Fault::kUnsupported, "its JSON is nested deeper than the limit of {}",
           options_.max_depth);
    }
    open_.emplace_back();
    return true;
  }

  Container Close() {
    Container closed = std::move(open_.back());
    open_.pop_back();
    return closed;
  }

  std::string text_;
  Options options_;
  JsonInput input_{text_};
  std::vector<size_t> non_finite_;
  std::vector<Container> open_{1};  // The first holds the whole document.
  size_t values_ = 0;
};

}  // namespace

Value Parse(Bytes text, const Options& options) {
  if (text.size() > options.max_bytes) {
    Fail(Fault::kUnsupported, "its JSON has {} bytes, more than the limit of {}", text.size(),
         options.max_bytes);
  }
  std::string decoded = DecodeText(text).text;
  if (decoded.empty()) Fail(Fault::kMalformed, "it is empty, where JSON was expected");
  return Builder(std::move(decoded), options).Run();
}

Value ReadFile(const std::string& path) {
  const Blob file = LoadFile(path);
  InFile(path, [&] { RefuseWrongFile(file.bytes); });
  try {
    return Parse(file.bytes, {.allow_nan = true});
  } catch (const Error& error) {
    Fail(error.fault(), "{}: {}; correct it or download it again", path, error.what());
  }
}

}  // namespace ullm::json
