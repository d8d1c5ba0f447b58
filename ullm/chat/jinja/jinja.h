// The subset of Jinja that chat templates use, set up as transformers sets it up: a sandbox with
// trim_blocks, lstrip_blocks and loop controls.
#ifndef ULLM_CHAT_JINJA_JINJA_H_
#define ULLM_CHAT_JINJA_JINJA_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ullm/base/json.h"

namespace ullm::jinja {

// While one lives, Spend() on its thread fails after `steps` in all. Whatever copies or searches
// spends a step for each value or 16 bytes, so this bounds memory and output as well as time.
class StepLimit {
 public:
  explicit StepLimit(uint64_t steps);
  StepLimit(const StepLimit&) = delete;
  ~StepLimit();
};

void Spend(uint64_t steps);
void SpendOnSearch(std::string_view text, std::string_view wanted);

// A byte is trusted if the template wrote it, and only trusted bytes may spell a control token.
// Each operation copies the marks with the bytes, so no user's byte ever becomes trusted.
class Text {
 public:
  Text() = default;
  Text(std::string_view bytes, bool trusted) { Append(bytes, trusted); }

  void Append(std::string_view bytes, bool trusted = true);
  void Append(const Text& text, size_t begin = 0, size_t end = std::string::npos);
  Text Slice(size_t begin, size_t end = std::string::npos) const;

  std::string_view view() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool trusted(size_t at) const { return marks_[at] != 0; }

 private:
  std::string bytes_;
  std::string marks_;
};

bool IsSpace(char32_t code);

// Where each code point begins, and then the size.
std::vector<size_t> CharacterOffsets(std::string_view text);

// Without white space, or else any of `characters`, at its ends.
enum class Ends : uint8_t { kLeft, kRight, kBoth };
Text Strip(const Text& text, Ends ends, std::optional<std::string_view> characters = {});

// At each `separator`, or else at runs of white space. A negative `limit` is none.
std::vector<Text> Split(const Text& text, std::optional<std::string_view> separator, int64_t limit);

// Only ASCII letters change.
enum class Case : uint8_t { kLower, kUpper, kCapitalized, kTitle };
Text ChangeCase(const Text& text, Case wanted);

Text EscapeHtml(const Text& text);

// A string literal, as repr() or json.dumps() writes it.
enum class Quoting : uint8_t { kPython, kJson, kAsciiJson };
void AppendQuoted(const Text& text, Quoting quoting, Text& out);

// strftime(), in UTC.
Text FormatTime(const Text& format, int64_t unix_seconds);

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

// The first is the left operand, the value filtered or tested, the object, or the function itself.
struct Arguments {
  const Value& operator[](size_t index) const;  // None if it was not given.

  std::span<const Value> all;
};

// An operator, a filter, a test, a method or a function.
struct Builtin {
  std::string_view name;  // As in "+", "|trim", "is defined", ".split" and "range".
  // The names of the arguments after the first, each followed by a space. "*" takes any number,
  // and "**" takes keywords, each as a name and then a value.
  std::string_view parameters;
  Value (*call)(Arguments);
};

const Builtin* FindBuiltin(std::string_view name);  // Or null.

struct Node {
  // Each comment lists the children.
  enum class Kind : uint8_t {
    kLiteral,
    kName,
    kBuiltin,      // Its arguments, in order. If we lack it, it fails when it is reached.
    kCall,         // The macro, and its arguments.
    kKeyword,      // An argument's value, or a parameter's default.
    kAnd,          // Left, right.
    kOr,           // Left, right.
    kConditional,  // Condition, then, else.
    kCapture,      // A block, whose output is the value.

    kBlock,       // Statements. An expression among them is printed.
    kIf,          // A condition and a block, for each branch.
    kFor,         // Target, sequence, filter, block.
    kSet,         // Target, value.
    kDefinition,  // Of a macro: a keyword for each parameter, and a capture.
    kBreak,
    kContinue,
  };

  Kind kind;
  int line;
  Value value = {};  // A literal's, or else the name of what the node stands for.
  std::vector<Node> children = {};
  const Builtin* builtin = nullptr;
  int height = 1;
};

// The template as a block. Bad syntax is an Error that gives the line.
Node Parse(std::string_view source);

// `variables` is a dict. An Error gives the line, and is Fault::kArgument if it comes from
// raise_exception(). The work allowed grows with the size of the variables.
Text Render(const Node& block, const Value& variables, int64_t unix_seconds);

}  // namespace ullm::jinja

#endif  // ULLM_CHAT_JINJA_JINJA_H_
