#include "ullm/base/json.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "ullm/base/error.h"
#include "ullm/base/utf8.h"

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

// The methods in lower case are nlohmann/json's SAX interface. Its own builder has no limits, takes
// repeated keys, and needs quadratic time for an ordered object.
class Builder {
 public:
  Builder(std::string_view text, std::vector<size_t> non_finite, const Options& options,
          const Take& take)
      : text_(text), non_finite_(std::move(non_finite)), options_(options), take_(take) {}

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
    if (offset > text_.size()) Fail(Fault::kMalformed, "its JSON is cut short");
    Fail(Fault::kMalformed, "it is not valid JSON at line {}, near {}",
         1 + std::ranges::count(text_.substr(0, offset - 1), '\n'),
         Quote(text_.substr(offset - 1, 20)));
  }

 private:
  // An array or an object that has not ended yet.
  struct Container {
    std::vector<std::string> keys;
    Value::array_t values;

    std::string_view key() const { return keys.empty() ? std::string_view() : keys.back(); }
  };

  bool Add(Value value) {
    if (value.is_string() || value.is_number()) input_.Extend();
    if (take_ && open_.size() == 4 &&
        take_({open_[1].key(), open_[2].key(), open_[3].key()}, value)) {
      if (!open_[3].keys.empty()) open_[3].keys.pop_back();
      if (value.is_array()) values_ -= value.size();
      return true;
    }
    if (++values_ > options_.max_values) {
      Fail(Fault::kUnsupported, "its JSON has more than the limit of {} values",
           options_.max_values);
    }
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

  std::string_view text_;
  std::vector<size_t> non_finite_;
  const Options& options_;
  const Take& take_;
  Input input_{text_};
  std::vector<Container> open_{1};  // The first holds the whole document.
  size_t values_ = 0;
};

// The member `key`. It is an Error if it is neither null nor of the right `kind`.
template <class IsRight>
const Value& Find(const Value& object, std::string_view key, IsRight is_right,
                  std::string_view kind) {
  const Value& member = Member(object, key);
  if (member.is_null() || std::invoke(is_right, member)) return member;
  const std::string text =
      member.is_number_float() ? Format("{}", member.get<double>()) : Dump(member);
  Fail(Fault::kMalformed, "{} is {}, but should be {}", Quote(key), Quote(text), kind);
}

template <class T>
std::optional<T> As(const Value& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<T>());
}

}  // namespace

Value Parse(Bytes text, const Options& options, const Take& take) {
  if (text.size() > options.max_bytes) {
    Fail(Fault::kUnsupported, "its JSON has {} bytes, more than the limit of {}", text.size(),
         options.max_bytes);
  }
  if (text.empty()) Fail(Fault::kMalformed, "it is empty, where JSON was expected");
  // DecodeText() copies, so it is kept for the texts that must be changed or refused.
  if (!options.allow_nan && !IsUtf16(text) && AsText(text).find('\0') == std::string_view::npos) {
    return Builder(AsText(text), {}, options, take).Run();
  }
  std::string decoded = DecodeText(text).text;
  auto non_finite = options.allow_nan ? MaskNonFinite(decoded) : std::vector<size_t>();
  return Builder(decoded, std::move(non_finite), options, take).Run();
}

std::string Dump(const Value& value, int indent) {
  const std::string text =
      value.dump(indent == 0 ? -1 : indent, ' ', false, Value::error_handler_t::replace);
  // The library escapes only the control characters below U+0020.
  std::string escaped;
  for (const char c : text) {
    const unsigned byte = static_cast<unsigned char>(c);
    const bool is_c1 = byte <= 0x9F && escaped.ends_with('\xC2');
    if (is_c1) escaped.pop_back();
    escaped += is_c1 || byte == 0x7F ? Format("\\u{:04x}", byte) : std::string(1, c);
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
  return As<bool>(Find(object, key, &Value::is_boolean, "true or false"));
}

std::optional<int64_t> FindInteger(const Value& object, std::string_view key) {
  return AsInteger(Find(object, key, AsInteger, "a whole number"));
}

std::optional<double> FindNumber(const Value& object, std::string_view key) {
  const auto is_finite = [](const Value& v) {
    return v.is_number() && std::isfinite(v.get<double>());
  };
  return As<double>(Find(object, key, is_finite, "a number"));
}

std::optional<std::string_view> FindString(const Value& object, std::string_view key) {
  return As<std::string_view>(Find(object, key, &Value::is_string, "a string"));
}

const Value& FindArray(const Value& object, std::string_view key) {
  return Find(object, key, &Value::is_array, "an array");
}

const Value& FindObject(const Value& object, std::string_view key) {
  return Find(object, key, &Value::is_object, "an object");
}

}  // namespace ullm::json
