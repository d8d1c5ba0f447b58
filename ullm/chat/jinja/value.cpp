// A template's values, which behave as Python's do.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "ullm/base/error.h"
#include "ullm/chat/jinja/jinja.h"

namespace ullm::jinja {
namespace {

using enum Type;

// Values are printed, compared and freed by recursion, so their depth is limited. A namespace
// counts as deeper than all that it may hold, so none can come to hold itself.
constexpr int kNamespaceDepth = 96;
constexpr int kMaxValueDepth = 128;

Value Allocate(Type type) {
  Spend(sizeof(Value::Contents) / 16);
  return {.type = type, .contents = std::make_shared<Value::Contents>()};
}

void Deepen(const Value& container, const Value& item) {
  const int depth = 1 + (item.contents ? item.contents->depth : 0);
  if (depth > (container.type == kNamespace ? kNamespaceDepth : kMaxValueDepth)) {
    Fail(Fault::kUnsupported, "values are nested too deeply, or a namespace is inside another");
  }
  container.contents->depth = std::max(container.contents->depth, depth);
}

Value Undefined(const Value& key) { return {.contents = key.is_string() ? key.contents : nullptr}; }

Value LoopAttribute(const Value& loop, const Value& attribute) {
  const std::string_view name = attribute.view();
  const std::vector<Value>& items = loop.contents->items;
  const int64_t index = loop.integer;
  const int64_t left = std::ssize(items) - index - 1;
  if (name == "index" || name == "index0") return Int(name == "index" ? index + 1 : index);
  if (name == "revindex" || name == "revindex0") return Int(name == "revindex" ? left + 1 : left);
  if (name == "first" || name == "last") return Bool((name == "first" ? index : left) == 0);
  if (name == "length") return Int(std::ssize(items));
  if (name == "previtem") return index > 0 ? items[index - 1] : Undefined(attribute);
  if (name == "nextitem") return left > 0 ? items[index + 1] : Undefined(attribute);
  Fail(Fault::kUnsupported, "the loop's {} is not supported", Quote(name));
}

std::string FloatText(double value, bool is_json) {
  if (is_json && std::isnan(value)) return "NaN";
  if (is_json && std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  const std::string text = Format("{}", value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

void WriteContainer(const Value& value, const Notation& notation, Text& out, int level) {
  const bool is_json = notation.quoting != Quoting::kPython;
  const bool is_dict = value.type == kDict;
  const std::string_view brackets = is_dict ? "{}" : value.type == kTuple && !is_json ? "()" : "[]";
  const auto new_line = [&](int indents) {
    if (!notation.indent) return;
    out.Append("\n");
    for (int i = 0; i < indents; ++i) out.Append(*notation.indent);
  };
  const std::vector<Value>& keys = value.contents->keys;
  std::vector<size_t> order(value.contents->items.size());
  std::iota(order.begin(), order.end(), 0);
  if (is_dict && notation.sort_keys) {
    std::ranges::stable_sort(order, [&](size_t a, size_t b) { return Less(keys[a], keys[b]); });
  }

  out.Append(brackets.substr(0, 1));
  for (const size_t i : order) {
    if (i != order.front()) out.Append(notation.comma);
    new_line(level + 1);
    if (is_dict) {
      const std::string_view quote = is_json && !keys[i].is_string() ? "\"" : "";
      out.Append(quote);
      Write(keys[i], notation, out);
      out.Append(quote);
      out.Append(notation.colon);
    }
    Write(value.contents->items[i], notation, out, level + 1);
  }
  if (brackets == "()" && order.size() == 1) out.Append(",");
  if (!order.empty()) new_line(level);
  out.Append(brackets.substr(1));
}

}  // namespace

Value::operator bool() const {
  if (Is(kUndefined, kFloat)) return integer != 0 || real != 0;
  return !Is(kString, kDict) || contents->text.size() != 0 || !contents->items.empty();
}

int64_t Value::AsInt() const {
  if (!Is(kBool, kInt)) Misused(*this, "used as an integer");
  return integer;
}

double Value::AsFloat() const {
  if (!is_number()) Misused(*this, "used as a number");
  return type == kFloat ? real : static_cast<double>(integer);
}

const Text& Value::text() const {
  if (!is_string()) Misused(*this, "used as a string");
  return contents->text;
}

Value String(Text text, Type type) {
  Value string = Allocate(type);
  string.contents->text = std::move(text);
  return string;
}

Value List(std::vector<Value> items, Type type) {
  Value list = Allocate(type);
  Spend(items.size());
  for (const Value& item : items) Deepen(list, item);
  list.contents->items = std::move(items);
  return list;
}

Value Dict(const Members& members, Type type) {
  Value dict = Allocate(type);
  if (type == kNamespace) dict.contents->depth = kNamespaceDepth;
  for (const auto& [key, item] : members) Store(dict, key, item);
  return dict;
}

Value FromJson(const json::Value& value) {
  if (value.is_null()) return None();
  if (value.is_boolean()) return Bool(value.get<bool>());
  if (value.is_string()) return Untrusted(value.get_ref<const std::string&>());
  if (value.is_number()) {
    const auto integer = value.is_number_float() ? std::nullopt : json::AsInteger(value);
    return integer ? Int(*integer) : Float(value.get<double>());
  }
  // An object's keys are distinct, so none need be looked up.
  std::vector<Value> items;
  for (const json::Value& item : value) items.push_back(FromJson(item));
  Value container = List(std::move(items), value.is_object() ? kDict : kList);
  for (auto member = value.begin(); value.is_object() && member != value.end(); ++member) {
    container.contents->keys.push_back(Untrusted(member.key()));
  }
  return container;
}

void Misused(const Value& value, std::string_view used) {
  constexpr std::string_view kNames[] = {
      "an undefined value", "None",   "a boolean",  "an integer", "a float", "a string",
      "a string",           "a list", "a tuple",    "a view",     "a dict",  "a generator",
      "a namespace",        "a loop", "a function", "a macro"};
  if (value.type == kUndefined && value.contents) {
    Fail(Fault::kUnsupported, "{} is undefined", Quote(value.contents->text.view()));
  }
  Fail(Fault::kUnsupported, "{} cannot be {}", kNames[static_cast<size_t>(value.type)], used);
}

const Value* Find(const Value& dict, const Value& key) {
  const std::vector<Value>& keys = dict.contents->keys;
  const auto found = std::ranges::find_if(keys, [&](const Value& k) { return Equal(k, key); });
  return found == keys.end() ? nullptr : &dict.contents->items[found - keys.begin()];
}

void Store(const Value& dict, const Value& key, const Value& item) {
  if (!key.Is(kUndefined, kMarkup)) Misused(key, "a key");
  Deepen(dict, item);
  std::vector<Value>& items = dict.contents->items;
  if (const Value* old = Find(dict, key)) {
    items[old - items.data()] = item;
  } else {
    dict.contents->keys.push_back(key);
    items.push_back(item);
  }
}

bool Equal(const Value& a, const Value& b) {
  Spend(1);
  if (a.is_string() && b.is_string()) {
    if (a.view().size() == b.view().size()) SpendOnSearch(a.view(), "");
    return a.view() == b.view();
  }
  if (a.is_number() && b.is_number()) {
    return a.type == kFloat || b.type == kFloat ? a.AsFloat() == b.AsFloat()
                                                : a.integer == b.integer;
  }
  if (a.type != b.type || a.Is(kUndefined, kNone)) return a.type == b.type;
  if (a.Is(kList, kView)) return std::ranges::equal(a.contents->items, b.contents->items, Equal);
  if (a.type != kDict) return a.contents == b.contents && a.integer == b.integer;
  const auto matches = [&](const Value& key, const Value& item) {
    const Value* other = Find(b, key);
    return other != nullptr && Equal(item, *other);
  };
  return a.contents->keys.size() == b.contents->keys.size() &&
         std::ranges::equal(a.contents->keys, a.contents->items, matches);
}

bool Less(const Value& a, const Value& b) {
  Spend(1);
  if (a.is_string()) {
    SpendOnSearch(a.view(), "");
    return a.view() < b.view();
  }
  if (a.Is(kList, kTuple) && a.type == b.type) {
    const auto [x, y] = std::ranges::mismatch(a.contents->items, b.contents->items, Equal);
    return y != b.contents->items.end() && (x == a.contents->items.end() || Less(*x, *y));
  }
  return a.type == kFloat || b.type == kFloat ? a.AsFloat() < b.AsFloat() : a.AsInt() < b.AsInt();
}

std::vector<Value> Iterate(const Value& value) {
  if (value.type == kGenerator) return std::exchange(value.contents->items, {});
  if (value.Is(kList, kDict)) {
    Spend(value.contents->items.size());
    return value.type == kDict ? value.contents->keys : value.contents->items;
  }
  if (value.type == kUndefined) return {};
  if (!value.is_string()) Misused(value, "iterated");
  const std::vector<size_t> offsets = CharacterOffsets(value.view());
  std::vector<Value> characters;
  for (size_t i = 1; i < offsets.size(); ++i) {
    characters.push_back(String(value.text().Slice(offsets[i - 1], offsets[i])));
  }
  return characters;
}

// A dict's method hides its key, which templates meet in the "items" of a JSON schema.
Value Attribute(const Value& object, const Value& name) {
  if (object.type == kUndefined) Misused(object, "indexed");
  if (object.type == kLoop) return LoopAttribute(object, name);
  if (object.type != kDict && object.type != kNamespace) return Undefined(name);
  for (const std::string_view method : {"items", "keys", "values", "get", "copy"}) {
    if (object.type == kDict && name.view() == method) return {kFunction};
  }
  const Value* item = Find(object, name);
  return item != nullptr ? *item : Undefined(name);
}

Value Item(const Value& object, const Value& key) {
  if (const Value* item = object.type == kDict ? Find(object, key) : nullptr) return *item;
  if (key.is_string() || object.type == kUndefined) return Attribute(object, key);
  if (!key.Is(kBool, kInt) || !object.Is(kString, kView)) return {};
  if (object.is_string()) return Item(List(Iterate(object)), key);
  const std::vector<Value>& items = object.contents->items;
  const int64_t index = key.integer < 0 ? key.integer + std::ssize(items) : key.integer;
  return index >= 0 && index < std::ssize(items) ? items[index] : Value();
}

void Write(const Value& value, const Notation& notation, Text& out, int level) {
  const bool is_json = notation.quoting != Quoting::kPython;
  if (value.type == kNone) return out.Append(is_json ? "null" : "None");
  if (value.type == kBool && value) return out.Append(is_json ? "true" : "True");
  if (value.type == kBool) return out.Append(is_json ? "false" : "False");
  if (value.type == kInt) return out.Append(Format("{}", value.integer));
  if (value.type == kFloat) return out.Append(FloatText(value.real, is_json));
  if (value.is_string()) return AppendQuoted(value.text(), notation.quoting, out);
  if (!value.Is(kList, kTuple) && value.type != kDict) Misused(value, "printed");
  WriteContainer(value, notation, out, level);
}

void Print(const Value& value, Text& out) {
  if (value.is_string()) return out.Append(value.text());
  if (value.type != kUndefined) Write(value, {}, out);
}

Value ToString(const Value& value) {
  if (value.is_string()) return value;
  Text text;
  Print(value, text);
  return String(std::move(text));
}

}  // namespace ullm::jinja
