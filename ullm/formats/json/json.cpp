#include "ullm/formats/json/json.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/formats/checks/wrong_file.h"
#include "ullm/formats/json/input.h"
#include "ullm/text/text_file.h"
#include "ullm/text/utf8.h"

namespace ullm {
namespace {

void RefuseRepeatedKeys(const Json::Object& members) {
  std::vector<std::string_view> keys;
  keys.reserve(members.size());
  for (const Json::Member& member : members) keys.emplace_back(member.key);
  std::ranges::sort(keys);
  if (const auto twin = std::ranges::adjacent_find(keys); twin != keys.end()) {
    Fail(Fault::kMalformed, "the key {} is repeated; remove one", Quote(*twin));
  }
}

// Takes the parser's events, whose names nlohmann/json chose, and builds a value within the limits.
class Builder {
 public:
  explicit Builder(std::string_view text) : text_(text) {}

  Json Run() && {
    nlohmann::json::sax_parse(input_.begin(), input_.end(), this);
    return std::move(open_.front().elements.front());
  }

  bool null() { return Add({}); }
  bool boolean(bool value) { return Add(value); }
  bool number_integer(int64_t value) { return Add(value); }
  bool number_unsigned(uint64_t value) {
    return std::in_range<int64_t>(value) ? Add(value) : Add(static_cast<double>(value));
  }
  bool number_float(double value, const std::string& /*text*/) { return Add(value); }
  bool string(std::string& value) { return Add(std::move(value)); }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return false; }

  bool start_array(size_t /*size*/) { return Open(); }
  bool end_array() { return Add(Close().elements); }

  bool start_object(size_t /*size*/) { return Open(); }
  bool key(std::string& key) {
    input_.Extend();
    open_.back().members.push_back({std::move(key), {}});
    return true;
  }
  bool end_object() {
    RefuseRepeatedKeys(open_.back().members);
    return Add(Close().members);
  }

  bool parse_error(size_t offset, const std::string& /*token*/, const std::exception& /*error*/) {
    if (offset > text_.size()) Fail(Fault::kMalformed, "its JSON is cut short; fetch it again");
    Fail(Fault::kMalformed, "it is not valid JSON at line {}, near {}; mend it or fetch it again",
         1 + std::ranges::count(text_.substr(0, offset - 1), '\n'),
         Quote(text_.substr(offset - 1, 20)));
  }

 private:
  // An array or an object that has begun. It is an object once it has a key.
  struct Container {
    Json::Array elements;
    Json::Object members;
  };

  bool Add(Json value) {
    if (++values_ > kMaxJsonValues) {
      Fail(Fault::kUnsupported, "its JSON has more than the limit of {} values", kMaxJsonValues);
    }
    if (value.string() != nullptr || value.number()) input_.Extend();
    Container& parent = open_.back();
    if (parent.members.empty()) {
      parent.elements.push_back(std::move(value));
    } else {
      parent.members.back().value = std::move(value);
    }
    return true;
  }

  bool Open() {
    if (open_.size() > kMaxJsonDepth) {
      Fail(Fault::kUnsupported, "its JSON is nested deeper than the limit of {}", kMaxJsonDepth);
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
  JsonInput input_{text_};
  std::vector<Container> open_{1};  // The first holds the whole document.
  size_t values_ = 0;
};

template <class T>
std::optional<T> Expect(std::optional<T> found, const Json& member, std::string_view key,
                        std::string_view kind) {
  if (!found && !member.is_null()) {
    Fail(Fault::kMalformed, "{} is {}, but should be {}", Quote(key), Quote(member.Dump()), kind);
  }
  return found;
}

class Printer {
 public:
  explicit Printer(int indent) : indent_(static_cast<size_t>(indent)) {}

  void Print(const Json& value) {
    if (value.array() != nullptr) return PrintAll('[', *value.array(), ']');
    if (value.object() != nullptr) return PrintAll('{', *value.object(), '}');
    if (value.string() != nullptr) return PrintString(*value.string());
    if (const auto boolean = value.boolean()) {
      text_ += *boolean ? "true" : "false";
    } else if (const auto integer = value.integer()) {
      text_ += Format("{}", *integer);
    } else if (const auto number = value.number(); number && std::isfinite(*number)) {
      text_ += Format("{}", *number);
    } else {
      text_ += "null";
    }
  }

  std::string Finish() && { return std::move(text_); }

 private:
  void Print(const Json::Member& member) {
    PrintString(member.key);
    text_ += ": ";
    Print(member.value);
  }

  template <class Item>
  void PrintAll(char open, const std::vector<Item>& items, char close) {
    text_ += open;
    ++depth_;
    for (const Item& item : items) {
      if (&item != items.data()) text_ += indent_ == 0 ? ", " : ",";
      BreakLine();
      Print(item);
    }
    --depth_;
    if (!items.empty()) BreakLine();
    text_ += close;
  }

  void BreakLine() {
    if (indent_ != 0) text_.append("\n").append(depth_ * indent_, ' ');
  }

  void PrintString(std::string_view rest) {
    text_ += '"';
    while (!rest.empty()) {
      const Character character = FirstCharacter(rest);
      rest.remove_prefix(character.size);
      if (character.code == '\n') {
        text_ += "\\n";
      } else if (character.code < ' ' || (character.code >= 0x7f && character.code < 0xa0)) {
        text_ += Format("\\u{:04x}", uint32_t{character.code});
      } else {
        if (character.code == '"' || character.code == '\\') text_ += '\\';
        AppendUtf8(character.code, text_);
      }
    }
    text_ += '"';
  }

  size_t indent_;
  size_t depth_ = 0;
  std::string text_;
};

}  // namespace

Json::Json(Array value) : value_(std::move(value)) {}
Json::Json(Object value) : value_(std::move(value)) {}

std::optional<bool> Json::boolean() const {
  if (const auto* value = std::get_if<bool>(&value_)) return *value;
  return std::nullopt;
}

std::optional<int64_t> Json::integer() const {
  if (const auto* value = std::get_if<int64_t>(&value_)) return *value;
  return std::nullopt;
}

std::optional<double> Json::number() const {
  if (const auto* value = std::get_if<double>(&value_)) return *value;
  if (const auto value = integer()) return static_cast<double>(*value);
  return std::nullopt;
}

const Json& Json::operator[](std::string_view key) const {
  static constinit const Json kNull;
  if (object() == nullptr) return kNull;
  const auto found = std::ranges::find(*object(), key, &Member::key);
  return found == object()->end() ? kNull : found->value;
}

std::optional<bool> Json::FindBoolean(std::string_view key) const {
  const Json& member = (*this)[key];
  return Expect(member.boolean(), member, key, "true or false");
}

std::optional<int64_t> Json::FindInteger(std::string_view key) const {
  const Json& member = (*this)[key];
  return Expect(member.integer(), member, key, "a whole number");
}

std::optional<double> Json::FindNumber(std::string_view key) const {
  const Json& member = (*this)[key];
  return Expect(member.number(), member, key, "a number");
}

std::optional<std::string_view> Json::FindString(std::string_view key) const {
  const Json& member = (*this)[key];
  if (member.string() != nullptr) return *member.string();
  return Expect<std::string_view>(std::nullopt, member, key, "a string");
}

std::string Json::Dump(int indent) const {
  Printer printer(indent);
  printer.Print(*this);
  return std::move(printer).Finish();
}

Json ParseJson(Bytes bytes) {
  if (bytes.size() > kMaxJsonBytes) {
    Fail(Fault::kUnsupported, "its JSON has {} bytes, more than the limit of {}", bytes.size(),
         kMaxJsonBytes);
  }
  const std::string text = DecodeText(bytes).text;
  if (text.empty()) Fail(Fault::kMalformed, "it is empty, where JSON was expected; fetch it again");
  return Builder(text).Run();
}

Json ReadJsonFile(const std::string& path) {
  const Blob file = LoadFile(path);
  return InFile(path, [&] {
    RefuseWrongFile(file.bytes);
    return ParseJson(file.bytes);
  });
}

}  // namespace ullm
