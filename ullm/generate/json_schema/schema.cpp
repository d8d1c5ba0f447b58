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
#include "ullm/generate/json_schema/json_grammar.h"

namespace ullm {
namespace {

using json::Value;

constexpr size_t kMaxSchemaBytes = size_t{1} << 20;
constexpr size_t kMaxAlternatives = 1000;
constexpr size_t kMaxReferences = 500;
constexpr uint32_t kMaxShortestBytes = uint32_t{1} << 16;

// These say nothing of which values are valid.
constexpr std::string_view kAnnotations[] = {"$schema",  "$comment",   "$defs",       "definitions",
                                             "title",    "deprecated", "description", "default",
                                             "examples", "readOnly",   "writeOnly"};

// Each of these takes the place of the keywords below.
constexpr std::string_view kSelectors[] = {"$ref", "anyOf", "allOf", "enum", "const"};

struct Keyword {
  std::string_view name;
  std::string_view type;
};

constexpr Keyword kKeywords[] = {
    {"properties", "object"},       {"required", "object"},  {"additionalProperties", "object"},
    {"prefixItems", "array"},       {"items", "array"},      {"minItems", "array"},
    {"maxItems", "array"},          {"minLength", "string"}, {"maxLength", "string"},
    {"exclusiveMinimum", "number"}, {"minimum", "number"},   {"exclusiveMaximum", "number"},
    {"maximum", "number"},
};

bool IsOfType(const Value& value, std::string_view type) {
  if (type == "integer") return json::AsInteger(value) || value.is_number_integer();
  return type == value.type_name();
}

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

std::vector<std::string_view> ReadNames(const Value& schema, std::string_view key) {
  std::vector<std::string_view> names;
  for (const Value& name : json::FindArray(schema, key)) {
    if (!name.is_string()) Fail(Fault::kMalformed, "{} should hold only strings", Quote(key));
    names.emplace_back(name.get_ref<const std::string&>());
  }
  return names;
}

// Without "type", the types that the other keywords speak of.
std::set<std::string_view> ReadTypes(const Value& schema) {
  const Value& type = json::Member(schema, "type");
  if (type.is_array()) {
    const auto names = ReadNames(schema, "type");
    return {names.begin(), names.end()};
  }
  if (const auto name = json::FindString(schema, "type")) return {*name};
  std::set<std::string_view> types;
  for (const Keyword& keyword : kKeywords) {
    if (schema.contains(keyword.name)) types.insert(keyword.type);
  }
  return types;
}

class Compiler {
 public:
  explicit Compiler(const Value& root) : root_(root) {}

  Grammar Run() && {
    try {
      const RuleId value = Reference("#");
      // A queue, because a chain of references can be deeper than the stack.
      while (!undefined_.empty()) {
        location_ = std::move(undefined_.back());
        undefined_.pop_back();
        const RuleId declared = references_.at(location_);
        rules_.Define(declared, Compile(Resolve(location_)));
      }
      // Many tokenizers begin a text with a space.
      rules_.Finish(rules_.Sequence({rules_.Optional(rules_.Text(" ")), value}));
    } catch (const Error& error) {
      Fail(error.fault(), "in the schema at {}: {}", Quote(location_), error.what());
    }
    const uint32_t shortest = rules_.Shortest(rules_.root());
    if (shortest > kMaxShortestBytes) {
      Fail(Fault::kUnsupported, "no value of up to {} bytes satisfies the schema",
           kMaxShortestBytes);
    }
    return std::move(static_cast<Grammar&>(rules_));
  }

 private:
  RuleId Reference(const std::string& pointer) {
    const auto [entry, is_new] = references_.try_emplace(pointer);
    if (!is_new) return entry->second;
    if (references_.size() > kMaxReferences) {
      Fail(Fault::kUnsupported, "'$ref' names over {} places", kMaxReferences);
    }
    Resolve(pointer);
    undefined_.push_back(pointer);
    return entry->second = rules_.Declare();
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
    const Value& member = json::Member(schema, key);
    return member.is_null() ? rules_.any() : CompileAt(key, member);
  }

  std::vector<RuleId> CompileEach(const Value& schema, std::string_view key) {
    std::vector<RuleId> rules;
    for (const Value& item : Alternatives(schema, key)) {
      rules.push_back(CompileAt(Format("{}/{}", key, rules.size()), item));
    }
    return rules;
  }

  static const Value& Alternatives(const Value& schema, std::string_view key) {
    const Value& list = json::FindArray(schema, key);
    if (list.size() > kMaxAlternatives) {
      Fail(Fault::kUnsupported, "{} has over {} entries", Quote(key), kMaxAlternatives);
    }
    return list;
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
          std::ranges::count(kKeywords, key, &Keyword::name) == 0) {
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
    if (schema.is_boolean()) return schema.get<bool>() ? rules_.any() : rules_.Choice({});
    if (!schema.is_object()) {
      Fail(Fault::kMalformed, "a schema is an object, true or false, not this {}",
           schema.type_name());
    }
    const std::string_view selector = CheckKeywords(schema);
    if (selector == "$ref") {
      return Reference(std::string(json::FindString(schema, selector).value_or("")));
    }
    if (selector == "enum") return Literals(schema, Alternatives(schema, selector));
    if (selector == "const") return Literals(schema, Value::array({schema.at("const")}));
    if (selector == "allOf" && json::FindArray(schema, selector).size() != 1) {
      Fail(Fault::kUnsupported, "the keyword 'allOf' is enforced only with one entry");
    }
    if (!selector.empty()) return rules_.Choice(CompileEach(schema, selector));

    std::vector<RuleId> rules;
    for (const std::string_view type : ReadTypes(schema)) rules.push_back(OfType(type, schema));
    return rules.empty() ? rules_.any() : rules_.Choice(rules);
  }

  RuleId Literals(const Value& schema, const Value& values) {
    const auto types = ReadTypes(schema);
    std::vector<RuleId> rules;
    for (const Value& value : values) {
      const auto has_type = [&](std::string_view type) { return IsOfType(value, type); };
      if (types.empty() || std::ranges::any_of(types, has_type)) rules.push_back(Literal(value));
    }
    return rules_.Choice(rules);
  }

  RuleId Literal(const Value& value) { return rules_.Text(json::Dump(value)); }

  RuleId OfType(std::string_view type, const Value& schema) {
    if (type == "null") return Literal(nullptr);
    if (type == "boolean") return rules_.Choice({Literal(true), Literal(false)});
    if (type == "integer") return rules_.Integer(ReadInterval(schema));
    if (type == "number") return rules_.Number(ReadInterval(schema));
    if (type == "string") return rules_.String(ReadCounts(schema, "minLength", "maxLength"));
    if (type == "object") return Object(schema);
    if (type != "array") Fail(Fault::kMalformed, "{} is not a type of JSON", Quote(type));
    const std::vector<RuleId> first = CompileEach(schema, "prefixItems");
    return rules_.Array(first, CompileMember(schema, "items"),
                        ReadCounts(schema, "minItems", "maxItems"));
  }

  // An object that names its members gets no others.
  RuleId Object(const Value& schema) {
    const RuleId other = CompileMember(schema, "additionalProperties");
    const auto names = ReadNames(schema, "required");
    std::set<std::string_view> required(names.begin(), names.end());

    std::vector<MemberRule> members;
    if (const Value& properties = json::FindObject(schema, "properties"); !properties.is_null()) {
      for (const auto& [name, property] : properties.get_ref<const Value::object_t&>()) {
        members.push_back(
            {Literal(name), CompileAt("properties/" + name, property), required.erase(name) != 0});
      }
    }
    for (const std::string_view name : names) {
      if (required.erase(name) != 0) members.push_back({Literal(name), other, true});
    }
    return members.empty() ? rules_.Dictionary(other) : rules_.Object(members);
  }

  const Value& root_;
  JsonGrammar rules_;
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
