#include "ullm/generate/json_schema/schema.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ullm/base/error.h"

namespace ullm {
namespace {

using json::Value;

constexpr size_t kMaxSchemaBytes = size_t{1} << 20;
constexpr size_t kMaxReferences = 500;
constexpr uint32_t kMaxShortestBytes = uint32_t{1} << 16;

// A double holds 15 digits exactly, so every parser reads these numbers alike.
constexpr uint32_t kMaxDigits = 15;
constexpr int64_t kLargestNumber = 999'999'999'999'999;
constexpr size_t kMaxBoundedDecimals = 6;
constexpr int kMaxFreeDepth = 12;

struct Counts {
  uint32_t min = 0;
  uint32_t max = kUnbounded;
};

// Both ends are included.
struct Interval {
  double min = std::numeric_limits<double>::lowest();
  double max = std::numeric_limits<double>::max();

  bool operator==(const Interval&) const = default;
};

// The least n from -kLargestNumber to kLargestNumber for which `holds`, or else kLargestNumber + 1.
int64_t FirstWhere(const auto& holds) {
  int64_t n = kLargestNumber + 1;
  for (int64_t step = int64_t{1} << 50; step > 0; step /= 2) {
    if (n - step >= -kLargestNumber && holds(n - step)) n -= step;
  }
  return n;
}

// These say nothing of which values are valid.
constexpr std::string_view kAnnotations[] = {"$schema",  "$comment",   "$defs",       "definitions",
                                             "title",    "deprecated", "description", "default",
                                             "examples", "readOnly",   "writeOnly"};

// Each of these takes the place of the keywords below.
constexpr std::string_view kSelectors[] = {"$ref", "anyOf", "allOf", "enum", "const"};

// Each with the type that it speaks of.
constexpr std::pair<std::string_view, std::string_view> kKeywords[] = {
    {"properties", "object"},       {"required", "object"},  {"additionalProperties", "object"},
    {"prefixItems", "array"},       {"items", "array"},      {"minItems", "array"},
    {"maxItems", "array"},          {"minLength", "string"}, {"maxLength", "string"},
    {"exclusiveMinimum", "number"}, {"minimum", "number"},   {"exclusiveMaximum", "number"},
    {"maximum", "number"},
};

// The next double in the direction of `sign`.
double Beyond(double value, int sign) {
  if (value == 0) return sign * std::numeric_limits<double>::min();
  return std::bit_cast<double>(std::bit_cast<int64_t>(value) + (value > 0 ? sign : -sign));
}

Interval ReadInterval(const Value& schema) {
  Interval interval;
  interval.min = json::FindNumber(schema, "minimum").value_or(interval.min);
  interval.max = json::FindNumber(schema, "maximum").value_or(interval.max);
  if (const auto min = json::FindNumber(schema, "exclusiveMinimum")) {
    interval.min = std::max(interval.min, Beyond(*min, 1));
  }
  if (const auto max = json::FindNumber(schema, "exclusiveMaximum")) {
    interval.max = std::min(interval.max, Beyond(*max, -1));
  }
  return interval;
}

Counts ReadCounts(const Value& schema, std::string_view min, std::string_view max) {
  const auto read = [&](std::string_view key, uint32_t fallback) {
    const int64_t count = json::FindInteger(schema, key).value_or(fallback);
    if (count < 0) Fail(Fault::kMalformed, "{} is {}, but cannot be negative", Quote(key), count);
    return static_cast<uint32_t>(std::min<int64_t>(count, kUnbounded));
  };
  return {read(min, 0), read(max, kUnbounded)};
}

std::set<std::string_view> ReadNames(const Value& schema, std::string_view key) {
  std::set<std::string_view> names;
  for (const Value& name : json::FindArray(schema, key)) {
    if (!name.is_string()) Fail(Fault::kMalformed, "{} should hold only strings", Quote(key));
    names.insert(name.get_ref<const std::string&>());
  }
  return names;
}

// Without "type", the types that the other keywords speak of.
std::set<std::string_view> ReadTypes(const Value& schema) {
  if (json::Member(schema, "type").is_array()) return ReadNames(schema, "type");
  if (const auto name = json::FindString(schema, "type")) return {*name};
  std::set<std::string_view> types;
  for (const auto& [keyword, its_type] : kKeywords) {
    if (schema.contains(keyword)) types.insert(its_type);
  }
  return types;
}

// A value is written on one line, with a space after each comma and colon and no other whitespace,
// so a model cannot spend its tokens on layout.
class Compiler : Grammar {
 public:
  explicit Compiler(const Value& root) : root_(root), character_(Character()) {
    const RuleId scalar =
        Choice({Number({}), String({}), Text("true"), Text("false"), Text("null")});
    any_ = scalar;
    for (int depth = 0; depth < kMaxFreeDepth; ++depth) {
      any_ = Choice({scalar, Array({}, any_, {}), Dictionary(any_)});
    }
  }

  Grammar Run() && {
    try {
      // Many tokenizers begin a text with a space.
      const RuleId root = Sequence({Optional(Text(" ")), Reference("#")});
      // A queue, because a chain of references can be deeper than the stack.
      while (!undefined_.empty()) {
        location_ = std::move(undefined_.back());
        undefined_.pop_back();
        Define(references_.at(location_), Compile(Resolve(location_)));
      }
      Finish(root);
    } catch (const Error& error) {
      Fail(error.fault(), "in the schema at {}: {}", Quote(location_), error.what());
    }
    if (Shortest(root()) > kMaxShortestBytes) {
      Fail(Fault::kUnsupported, "no value of up to {} bytes satisfies the schema",
           kMaxShortestBytes);
    }
    return std::move(static_cast<Grammar&>(*this));
  }

 private:
  RuleId Reference(const std::string& pointer) {
    if (references_.contains(pointer)) return references_[pointer];
    if (references_.size() == kMaxReferences) Fail(Fault::kUnsupported, "it has too many '$ref's");
    Resolve(pointer);
    undefined_.push_back(pointer);
    return references_[pointer] = Declare();
  }

  const Value& Resolve(const std::string& pointer) const {
    if (pointer != "#" && !pointer.starts_with("#/")) {
      Fail(Fault::kUnsupported, "'$ref' is {}, but only local ones such as '#/$defs/Name' are read",
           Quote(pointer));
    }
    try {
      return root_.at(Value::json_pointer(pointer.substr(1)));
    } catch (const Value::exception&) {
      Fail(Fault::kMalformed, "'$ref' is {}, which is not in the schema", Quote(pointer));
    }
  }

  // Leaves `location_` at the fault if it throws.
  RuleId CompileAt(const std::string& step, const Value& schema) {
    const size_t size = location_.size();
    location_.append("/").append(step);
    const RuleId rule = Compile(schema);
    location_.resize(size);
    return rule;
  }

  RuleId CompileMember(const Value& schema, const std::string& key) {
    return json::Member(schema, key).is_null() ? any_ : CompileAt(key, schema.at(key));
  }

  std::vector<RuleId> CompileEach(const Value& schema, std::string_view key) {
    std::vector<RuleId> rules;
    for (const Value& item : json::FindArray(schema, key)) {
      rules.push_back(CompileAt(Format("{}/{}", key, rules.size()), item));
    }
    return rules;
  }

  // Returns the schema's selector, or nothing if it has none.
  std::string_view CheckKeywords(const Value& schema) const {
    const auto* found = std::ranges::find_if(
        kSelectors, [&](std::string_view name) { return schema.contains(name); });
    const std::string_view selector = found == std::end(kSelectors) ? "" : *found;
    const bool lists_values = selector == "enum" || selector == "const";
    for (const auto& [key, value] : schema.get_ref<const Value::object_t&>()) {
      if (std::ranges::count(kAnnotations, key) != 0 || (key == "$id" && &schema == &root_) ||
          (!selector.empty() && key == selector) || (key == "type" && lists_values)) {
        continue;
      }
      if (key != "type" && std::ranges::count(kSelectors, key) == 0 &&
          std::ranges::count(kKeywords, key, [](auto entry) { return entry.first; }) == 0) {
        Fail(Fault::kUnsupported, "the keyword {} is not enforced; remove it", Quote(key));
      }
      if (!selector.empty()) {
        Fail(Fault::kUnsupported, "the keyword {} is not enforced beside {}", Quote(key),
             Quote(selector));
      }
    }
    return selector;
  }

  RuleId Compile(const Value& schema) {
    if (schema.is_boolean()) return schema.get<bool>() ? any_ : Choice({});
    if (!schema.is_object()) {
      Fail(Fault::kMalformed, "a schema is an object, true or false, not this {}",
           schema.type_name());
    }
    const std::string_view selector = CheckKeywords(schema);
    if (selector == "$ref") {
      return Reference(std::string(json::FindString(schema, selector).value_or("")));
    }
    if (selector == "enum") return Literals(schema, json::FindArray(schema, selector));
    if (selector == "const") return Literals(schema, Value::array({schema.at("const")}));
    if (selector == "allOf" && json::FindArray(schema, selector).size() != 1) {
      Fail(Fault::kUnsupported, "the keyword 'allOf' is enforced only with one entry");
    }
    if (!selector.empty()) return Choice(CompileEach(schema, selector));

    std::vector<RuleId> rules;
    for (const std::string_view type : ReadTypes(schema)) rules.push_back(OfType(type, schema));
    return rules.empty() ? any_ : Choice(rules);
  }

  RuleId Literals(const Value& schema, const Value& values) {
    const auto types = ReadTypes(schema);
    std::vector<RuleId> rules;
    for (const Value& value : values) {
      const bool is_integer = json::AsInteger(value) || value.is_number_integer();
      if (types.empty() || types.contains(value.type_name()) ||
          (is_integer && types.contains("integer"))) {
        rules.push_back(Literal(value));
      }
    }
    return Choice(rules);
  }

  RuleId Literal(const Value& value) { return Text(json::Dump(value)); }

  RuleId OfType(std::string_view type, const Value& schema) {
    if (type == "null") return Literal(nullptr);
    if (type == "boolean") return Choice({Literal(true), Literal(false)});
    if (type == "integer") return Integer(ReadInterval(schema));
    if (type == "number") return Number(ReadInterval(schema));
    if (type == "string") return String(ReadCounts(schema, "minLength", "maxLength"));
    if (type == "object") return Object(schema);
    if (type != "array") Fail(Fault::kMalformed, "{} is not a type of JSON", Quote(type));
    return Array(CompileEach(schema, "prefixItems"), CompileMember(schema, "items"),
                 ReadCounts(schema, "minItems", "maxItems"));
  }

  // An object that names its members gets no others.
  RuleId Object(const Value& schema) {
    const RuleId other = CompileMember(schema, "additionalProperties");
    const auto required = ReadNames(schema, "required");
    std::vector<std::pair<std::string_view, RuleId>> members;
    const Value& properties = json::FindObject(schema, "properties");
    for (auto property = properties.begin(); property != properties.end(); ++property) {
      members.emplace_back(property.key(), CompileAt("properties/" + property.key(), *property));
    }
    for (const std::string_view name : required) {
      if (!properties.contains(name)) members.emplace_back(name, other);
    }
    if (members.empty()) return Dictionary(other);

    // The members from this one on, when none has been written yet and when one has.
    RuleId opening = Sequence({});
    RuleId following = opening;
    for (; !members.empty(); members.pop_back()) {
      const auto [name, value] = members.back();
      const RuleId present = Sequence({Literal(name), Text(": "), value, following});
      opening = required.contains(name) ? present : Choice({present, opening});
      following =
          required.contains(name) ? AfterComma(present) : Choice({AfterComma(present), following});
    }
    return Sequence({Text("{"), opening, Text("}")});
  }

  // An object with any names.
  RuleId Dictionary(RuleId value) {
    const RuleId member = Sequence({String({}), Text(": "), value});
    const RuleId members = Sequence({member, Repeat(AfterComma(member), 0, kUnbounded)});
    return Sequence({Text("{"), Optional(members), Text("}")});
  }

  RuleId Array(std::vector<RuleId> leading, RuleId other, Counts items) {
    if (items.min > items.max) return Choice({});
    if (leading.empty()) leading.push_back(other);
    const auto count = static_cast<uint32_t>(std::min<size_t>(leading.size(), items.max));

    RuleId rest = Repeat(AfterComma(other), std::max(items.min, count) - count,
                         items.max == kUnbounded ? kUnbounded : items.max - count);
    for (uint32_t i = count; i-- > 0;) {
      rest = Sequence({i == 0 ? leading[i] : AfterComma(leading[i]), rest});
      if (i >= items.min) rest = Optional(rest);
    }
    return Sequence({Text("["), rest, Text("]")});
  }

  RuleId AfterComma(RuleId rule) { return Sequence({Text(", "), rule}); }

  RuleId String(Counts characters) {
    return Sequence({Text("\""), Repeat(character_, characters.min, characters.max), Text("\"")});
  }

  // One code point: an escape, or well-formed UTF-8 (RFC 3629) that is no control character.
  RuleId Character() {
    const RuleId hex = Choice({Byte('0', '9'), Byte('a', 'f'), Byte('A', 'F')});
    const RuleId d = OneOf("dD");
    const RuleId not_surrogate =
        Choice({Sequence({OneOf("0123456789abcefABCEF"), hex}), Sequence({d, Byte('0', '7')})});
    const RuleId surrogate_pair =
        Sequence({d, OneOf("89abAB"), hex, hex, Text("\\u"), d, OneOf("cdefCDEF")});
    const RuleId unicode = Sequence({Text("u"), Choice({not_surrogate, surrogate_pair}), hex, hex});

    const RuleId tail = Byte(0x80, 0xBF);
    return Choice({
        Byte(' ', '!'),
        Byte('#', '['),
        Byte(']', '~'),
        Sequence({Text("\\"), Choice({OneOf("\"\\/bfnrt"), unicode})}),
        Sequence({Byte(0xC2, 0xC2), Byte(0xA0, 0xBF)}),
        Sequence({Byte(0xC3, 0xDF), tail}),
        Sequence({Byte(0xE0, 0xE0), Byte(0xA0, 0xBF), tail}),
        Sequence({Choice({Byte(0xE1, 0xEC), Byte(0xEE, 0xEF)}), tail, tail}),
        Sequence({Byte(0xED, 0xED), Byte(0x80, 0x9F), tail}),
        Sequence({Byte(0xF0, 0xF0), Byte(0x90, 0xBF), tail, tail}),
        Sequence({Byte(0xF1, 0xF3), tail, tail, tail}),
        Sequence({Byte(0xF4, 0xF4), Byte(0x80, 0x8F), tail, tail}),
    });
  }

  RuleId Integer(Interval interval) {
    if (interval != Interval{}) return FixedPoint(interval, 0);
    const RuleId positive = Sequence({Byte('1', '9'), Repeat(Byte('0', '9'), 0, kMaxDigits - 1)});
    return Sequence({Optional(Text("-")), Choice({Text("0"), positive})});
  }

  RuleId Number(Interval interval) {
    if (interval == Interval{}) {
      const RuleId digit = Byte('0', '9');
      const RuleId fraction = Sequence({Text("."), Repeat(digit, 1, kMaxDigits)});
      const RuleId exponent = Sequence({OneOf("eE"), Optional(OneOf("+-")), Repeat(digit, 1, 2)});
      return Sequence({Integer({}), Optional(fraction), Optional(exponent)});
    }
    std::vector<RuleId> forms;
    for (size_t decimals = 0; decimals <= kMaxBoundedDecimals; ++decimals) {
      forms.push_back(FixedPoint(interval, decimals));
    }
    return Choice(forms);
  }

  // The numbers n / 10^decimals in the interval. The division rounds as a parser of the text does.
  RuleId FixedPoint(Interval interval, size_t decimals) {
    double scale = 1;
    for (size_t i = 0; i < decimals; ++i) scale *= 10;
    const auto value = [&](int64_t n) { return static_cast<double>(n) / scale; };
    const int64_t min = FirstWhere([&](int64_t n) { return value(n) >= interval.min; });
    const int64_t max = FirstWhere([&](int64_t n) { return value(n) > interval.max; }) - 1;
    return Choice({Magnitudes(std::max<int64_t>(min, 0), max, decimals),
                   Sequence({Text("-"), Magnitudes(std::max<int64_t>(-max, 1), -min, decimals)})});
  }

  RuleId Magnitudes(int64_t min, int64_t max, size_t decimals) {
    if (min > max) return Choice({});
    const std::string low = Format("{:0{}}", min, decimals + 1);
    const std::string high = Format("{:0{}}", max, decimals + 1);
    std::vector<RuleId> lengths;
    for (size_t size = low.size(); size <= high.size(); ++size) {
      lengths.push_back(Digits(size == low.size() ? low : Format("{:0<{}}", 1, size),
                               size == high.size() ? high : std::string(size, '9'), decimals));
    }
    return Choice(lengths);
  }

  // The digit strings from `min` to `max`, which are of one length, with a point before the last
  // `decimals` digits.
  RuleId Digits(std::string_view min, std::string_view max, size_t decimals) {
    if (min.empty()) return Sequence({});
    const std::string zeros(min.size() - 1, '0');
    const std::string nines(min.size() - 1, '9');
    std::vector<RuleId> ranges;
    const auto add = [&](int first, int last, std::string_view from, std::string_view to) {
      if (first <= last)
        ranges.push_back(Sequence({Byte(first, last), Digits(from, to, decimals)}));
    };
    const int first = static_cast<uint8_t>(min[0]);
    const int last = static_cast<uint8_t>(max[0]);
    const bool cuts_first = min.substr(1) != zeros;
    const bool cuts_last = max.substr(1) != nines;
    if (first == last) {
      add(first, last, min.substr(1), max.substr(1));
    } else {
      if (cuts_first) add(first, first, min.substr(1), nines);
      if (cuts_last) add(last, last, zeros, max.substr(1));
      add(first + cuts_first, last - cuts_last, zeros, nines);
    }
    return min.size() == decimals ? Sequence({Text("."), Choice(ranges)}) : Choice(ranges);
  }

  const Value& root_;
  RuleId character_;
  RuleId any_;
  std::map<std::string, RuleId> references_;
  std::vector<std::string> undefined_;
  std::string location_;  // A JSON pointer to what is being compiled.
};

}  // namespace

JsonSchema::JsonSchema(const Value& schema)
    : grammar_(std::make_shared<const Grammar>(Compiler(schema).Run())) {}

JsonSchema JsonSchema::Parse(Bytes text) {
  return JsonSchema(json::Parse(text, {.max_bytes = kMaxSchemaBytes}));
}

JsonSchema JsonSchema::AnyObject() { return Parse(AsBytes(R"({"type": "object"})")); }

}  // namespace ullm
