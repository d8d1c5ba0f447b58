// A template's values, with Python's rules for comparing, indexing and printing them.
#ifndef ULLM_CHAT_JINJA_VALUE_H_
#define ULLM_CHAT_JINJA_VALUE_H_

#include <memory>
#include <utility>

#include "ullm/base/json.h"
#include "ullm/chat/jinja/text.h"

namespace ullm::jinja {

// Ranges of these are tested, so their order matters.
enum class Type : uint8_t {
  kUndefined,
  kNone,
  kBool,
  kInt,
  kFloat,
  kString,
  kMarkup,  // A string marked `safe`.
  kList,
  kTuple,
  kView,  // From range() or a dict's items().
  kDict,
  kGenerator,  // From a filter such as `map`. It is always true, and can be read once.
  kNamespace,
  kLoop,
  kFunction,
  kMacro,
};

// Copies share their contents, which change only in a namespace or a generator.
struct Value {
  struct Contents {
    Text text = {};  // Of a string, or the name of what is undefined.
    std::vector<Value> keys = {};
    std::vector<Value> items = {};
    int depth = 0;
  };

  bool Is(Type first, Type last) const { return type >= first && type <= last; }
  bool is_number() const { return Is(Type::kBool, Type::kFloat); }
  bool is_string() const { return Is(Type::kString, Type::kMarkup); }
  explicit operator bool() const;

  // Each is an Error for a value of another type.
  int64_t AsInt() const;
  double AsFloat() const;
  const Text& text() const;
  std::string_view view() const { return text().view(); }

  Type type = Type::kUndefined;
  int64_t integer = 0;  // Also a bool, a loop's index, a macro's number or a function's time.
  double real = 0;
  std::shared_ptr<Contents> contents = {};
};

using Members = std::vector<std::pair<Value, Value>>;

inline Value None() { return {Type::kNone}; }
inline Value Bool(bool value) { return {Type::kBool, value ? 1 : 0}; }
inline Value Int(int64_t value) { return {Type::kInt, value}; }
inline Value Float(double value) { return {Type::kFloat, 0, value}; }
Value String(Text text, Type type = Type::kString);
inline Value Trusted(std::string_view text) { return String({text, true}); }
inline Value Untrusted(std::string_view text) { return String({text, false}); }
Value List(std::vector<Value> items, Type type = Type::kList);
Value Dict(const Members& members, Type type = Type::kDict);
Value FromJson(const json::Value& value);  // Its strings and keys are not trusted.

// Fails with "`value` cannot be `used`", as in "None cannot be added".
[[noreturn]] void Misused(const Value& value, std::string_view used);

// For a dict or a namespace. Find() gives null if the key is absent.
const Value* Find(const Value& dict, const Value& key);
void Store(const Value& dict, const Value& key, const Value& item);

bool Equal(const Value& a, const Value& b);
bool Less(const Value& a, const Value& b);
std::vector<Value> Iterate(const Value& value);
Value Attribute(const Value& object, const Value& name);  // object.name
Value Item(const Value& object, const Value& key);        // object[key]

// The arguments of json.dumps(). The defaults give repr().
struct Notation {
  Quoting quoting = Quoting::kPython;
  std::optional<Text> indent = {};
  Text comma = {", ", true};
  Text colon = {": ", true};
  bool sort_keys = false;
};

void Write(const Value& value, const Notation& notation, Text& out, int level = 0);
void Print(const Value& value, Text& out);  // As {{ value }} does.
Value ToString(const Value& value);

}  // namespace ullm::jinja

#endif  // ULLM_CHAT_JINJA_VALUE_H_
