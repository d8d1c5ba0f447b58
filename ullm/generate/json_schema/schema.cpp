// Compiles a JSON schema to a grammar.
#include <algorithm>
#include <bit>
#include <list>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "ullm/base/error.h"
#include "ullm/base/utf8.h"
#include "ullm/generate/constraint.h"
#include "ullm/generate/json_schema/json_grammar.h"

namespace ullm {
namespace {

using json::Value;
using Values = std::vector<const Value*>;
using std::ranges::all_of;
using std::ranges::any_of;

constexpr size_t kMaxSchemaBytes = size_t{1} << 20;
constexpr uint32_t kMaxShortestBytes = uint32_t{1} << 16;
constexpr int kMaxDepth = 64;        // Of the references and lists that speak of one value.
constexpr size_t kMaxChosen = 16;    // Only an alternative that refers to itself gets this far.
constexpr size_t kSchemaSteps = 40;  // What reading one keyword takes from the budget.

enum Type : uint8_t {
  kNull = 1,
  kBoolean = 2,
  kInteger = 4,
  kNumber = kInteger | 8,
  kString = 16,
  kArray = 32,
  kObject = 64,
  kAny = 127,
};

struct TypeRow {
  std::string_view name;
  Type type;
  std::string_view keywords = {};  // Those that speak of it, each between spaces.
};

constexpr TypeRow kTypes[] = {
    {"null", kNull},
    {"boolean", kBoolean},
    {"number", kNumber,
     " minimum maximum exclusiveMinimum exclusiveMaximum multipleOf divisibleBy "},
    {"integer", kInteger},
    {"string", kString, " minLength maxLength pattern format "},
    {"array", kArray, " items prefixItems minItems maxItems "},
    {"object", kObject,
     " properties required additionalProperties patternProperties propertyNames minProperties"
     " maxProperties "},
    {"any", kAny},
};

// Any other key that is not read is an annotation.
constexpr std::string_view kRefused[] = {
    "if",          "contains",      "dependencies",     "dependentRequired",     "dependentSchemas",
    "$dynamicRef", "$recursiveRef", "unevaluatedItems", "unevaluatedProperties", "disallow"};

// The usual spellings of a format's values, as a pattern. Other formats are annotations.
std::optional<std::string> PatternOf(std::string_view format) {
  const std::string date =
      R"((?!0000)(\d{4}-((0[1-9]|1[012])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[012])-(29|30)|(0[13578]|1[02])-31))"
      R"(|(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29))";
  const std::string time =
      R"(([01]\d|2[0-3])(:[0-5]\d){2}(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))";
  const std::string label = R"([a-zA-Z\d]([a-zA-Z\d-]{0,61}[a-zA-Z\d])?)";
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string hex = R"([\da-fA-F])";
  const std::string path = R"(([\w.~!$&'()*+,;=:@/?-]|%)" + hex + "{2})*";
  const std::string hours = R"(T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S))";
  const std::string group = hex + "{1,4}";
  std::string ipv6 = Format("({0}:){{7}}{0}|::({0}(:{0}){{0,6}})?|({0}:){{7}}:", group);
  for (int n = 1; n < 7; ++n) ipv6 += Format("|({0}:){{{1}}}(:|(:{0}){{1,{2}}})", group, n, 7 - n);
  const std::pair<std::string_view, std::string> formats[] = {
      {"date", date},
      {"time", time},
      {"date-time", date + "T" + time},
      {"duration", Format(R"(P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)({0})?|{0}|\d+W))", hours)},
      {"email", R"([\w%+'-]+(\.[\w%+'-]+)*@([a-zA-Z\d](-*[a-zA-Z\d])*\.)+[a-zA-Z]{2,})"},
      {"hostname", Format(R"(({0}\.)*{0})", label)},
      {"ipv4", Format(R"(({0}\.){{3}}{0})", octet)},
      {"ipv6", "(" + ipv6 + ")"},
      {"uri", Format(R"([a-z][a-z\d+.-]*:(//[\w.-]*(:\d+)?([/?]{0})?|/?\w{0})(#{0})?)", path)},
      {"uuid", Format("{0}{{8}}(-{0}{{4}}){{3}}-{0}{{12}}", hex)}};
  for (const auto& [name, pattern] : formats) {
    if (name == format) return "^" + pattern + "$";
  }
  return std::nullopt;
}

int TypeNamed(const Value& name) {
  for (const TypeRow& row : kTypes) {
    if (name.is_string() && name.get_ref<const std::string&>() == row.name) return row.type;
  }
  Fail(Fault::kMalformed, "{} is not a type of JSON",
       Quote(name.is_string() ? name.get<std::string>() : json::Dump(name)));
}

int TypeOf(const Value& value) {
  if (value.is_number_integer() || json::AsInteger(value)) return kInteger;
  return TypeNamed(value.type_name()) & ~kInteger;
}

// Under the key "minimum" or "maximum", as `sign` is 1 or -1. In draft 4, `exclusive` is a boolean.
double ReadBound(const Value& schema, std::string_view key, std::string_view exclusive, int sign) {
  constexpr double kNone = std::numeric_limits<double>::lowest();
  const auto read = [&](std::string_view name) {
    return sign * json::FindNumber(schema, name).value_or(sign * kNone);
  };
  const Value& flag = json::Member(schema, exclusive);
  const double open = !flag.is_boolean() ? read(exclusive) : flag.get<bool>() ? read(key) : kNone;
  const double next =
      open == 0 ? std::numeric_limits<double>::min()
                : std::bit_cast<double>(std::bit_cast<int64_t>(open) + (open > 0 ? 1 : -1));
  return sign * std::max(read(key), open == kNone ? kNone : next);
}

void ReadCounts(const Value& schema, std::string_view suffix, Counts& counts) {
  const auto read = [&](const std::string& key, uint32_t fallback) {
    const double count = json::FindNumber(schema, key).value_or(fallback);
    if (count < 0) Fail(Fault::kMalformed, "{} is {}, but cannot be negative", Quote(key), count);
    return static_cast<uint32_t>(std::min<double>(count, kUnbounded));
  };
  counts.min = std::max(counts.min, read(Format("min{}", suffix), 0));
  counts.max = std::min(counts.max, read(Format("max{}", suffix), kUnbounded));
}

// The items of an array, or a lone value. None for null.
Values Each(const Value& value) {
  if (!value.is_array()) return value.is_null() ? Values() : Values{&value};
  Values values;
  for (const Value& item : value) values.push_back(&item);
  return values;
}

// The JSON pointer to `target`, if it is within `value`.
std::optional<std::string> Locate(const Value& value, const Value* target) {
  if (&value == target) return "";
  if (!value.is_structured()) return std::nullopt;
  for (const auto& item : value.items()) {
    if (const auto rest = Locate(item.value(), target)) return "/" + item.key() + *rest;
  }
  return std::nullopt;
}

// What some schemas, and those that they refer to, ask of one value together.
struct Spec {
  struct Choice {
    Values entries;
    bool exclusive;
  };

  Values schemas;
  Values unwanted;  // The value must satisfy none of these.
  std::vector<Choice> choices;
  std::vector<Values> lists;  // The value must be in each.
  int types = kAny;
  int implied = 0;  // The types that the keywords speak of.
  Interval interval;
  int64_t multiple = 0;
  Counts length, items, members;
  std::vector<Pattern> patterns, formats;
  size_t leading = 0;              // How many items have schemas of their own.
  std::vector<std::string> names;  // Of the members that may be written, in order.
  std::set<std::string> required, name_patterns;
  bool has_names = false;
  bool has_others = false;  // Whether a keyword speaks of members that have no name here.
};

// A value that satisfies all of some schemas and none of some others. An entry of each of the first
// `chosen` choices is among `all`.
struct Goal {
  Values all;
  Values none = {};
  size_t chosen = 0;
  bool is_arguments = false;

  auto operator<=>(const Goal&) const = default;  // NOLINT(modernize-use-nullptr)
};

class Compiler {
 public:
  Compiler(const Value& root, JsonSchema::Form form)
      : root_(root),
        is_arguments_(form != JsonSchema::Form::kValue),
        rules_(form == JsonSchema::Form::kPythonArguments) {}

  Grammar Run() && {
    const RuleId value = RuleFor({{&root_}, {}, 0, is_arguments_});
    try {
      // A queue, because a chain of references can be deeper than the stack.
      for (; !undefined_.empty(); undefined_.pop_front()) {
        rules_.Define(undefined_.front().second, Compile(undefined_.front().first));
      }
    } catch (const Error& error) {
      Fail(error.fault(), "in the schema at {}: {}",
           Quote("#" + Locate(root_, place_).value_or("")), error.what());
    }
    // Many tokenizers begin a text with a space.
    rules_.Finish(is_arguments_ ? value
                                : rules_.Sequence({rules_.Optional(rules_.Text(" ")), value}));
    if (rules_.Shortest(value) > kMaxShortestBytes) {
      Fail(Fault::kUnsupported, "no value of up to {} bytes satisfies the schema",
           kMaxShortestBytes);
    }
    return std::move(static_cast<Grammar&>(rules_));
  }

 private:
  Spec Gather(const Values& schemas, int depth = 0) {
    Spec spec;
    for (const Value* schema : schemas) Add(*schema, depth, spec);
    return spec;
  }

  void Add(const Value& schema, int depth, Spec& spec) {
    const auto member = [&](std::string_view key) -> auto& { return json::Member(schema, key); };
    place_ = &schema;
    if (depth > kMaxDepth) {
      Fail(Fault::kUnsupported, "it refers to itself, so no value satisfies it");
    }
    if (schema.is_boolean()) {
      if (!schema.get<bool>()) spec.types = 0;
      return;
    }
    if (!schema.is_object()) {
      Fail(Fault::kMalformed, "a schema is an object, true or false, not this {}",
           schema.type_name());
    }
    spec.schemas.push_back(&schema);
    for (const auto& [key, value] : schema.get_ref<const Value::object_t&>()) {
      rules_.budget().Spend(kSchemaSteps * (1 + value.size()));
      if (std::ranges::count(kRefused, key) != 0 || (key == "uniqueItems" && value != false)) {
        Fail(Fault::kUnsupported, "the keyword {} is not enforced; remove it", Quote(key));
      }
      for (const TypeRow& row : kTypes) {
        if (row.keywords.find(" " + key + " ") != row.keywords.npos) spec.implied |= row.type;
      }
    }
    int types = member("type").is_null() ? kAny : 0;
    for (const Value* name : Each(member("type"))) types |= TypeNamed(*name);
    spec.types &= types;
    if (schema.contains("not")) spec.unwanted.push_back(&member("not"));
    if (schema.contains("const")) spec.lists.push_back({&member("const")});
    if (schema.contains("enum")) spec.lists.push_back(Each(json::FindArray(schema, "enum")));
    for (const std::string_view key : {"anyOf", "oneOf"}) {
      const Value& entries = json::FindArray(schema, key);
      if (!entries.is_null()) spec.choices.push_back({Each(entries), key == "oneOf"});
    }
    AddScalars(schema, spec);
    AddContainers(schema, spec);

    Values others = Each(json::FindArray(schema, "allOf"));
    std::ranges::copy(Each(member("extends")), std::back_inserter(others));
    if (const auto pointer = json::FindString(schema, "$ref")) others.push_back(&Resolve(*pointer));
    for (const Value* other : others) Add(*other, depth + 1, spec);
  }

  static void AddScalars(const Value& schema, Spec& spec) {
    spec.interval = {
        std::max(spec.interval.min, ReadBound(schema, "minimum", "exclusiveMinimum", 1)),
        std::min(spec.interval.max, ReadBound(schema, "maximum", "exclusiveMaximum", -1))};
    for (const std::string_view key : {"multipleOf", "divisibleBy"}) {
      if (!schema.contains(key)) continue;
      const int64_t multiple = json::AsInteger(json::Member(schema, key)).value_or(0);
      if (multiple < 1 || multiple > INT32_MAX || spec.multiple > INT32_MAX) {
        Fail(Fault::kUnsupported, "the keyword {} is enforced only for whole numbers", Quote(key));
      }
      spec.multiple = std::lcm(std::max<int64_t>(spec.multiple, 1), multiple);
    }
    ReadCounts(schema, "Length", spec.length);
    if (const auto pattern = json::FindString(schema, "pattern")) {
      spec.patterns.push_back({std::string(*pattern)});
    }
    if (const Value& format = json::Member(schema, "format"); format.is_string()) {
      if (auto pattern = PatternOf(format.get<std::string>())) spec.formats.push_back({*pattern});
      if (format == "hostname") spec.length.max = std::min(spec.length.max, 253U);
    }
  }

  static void AddContainers(const Value& schema, Spec& spec) {
    ReadCounts(schema, "Items", spec.items);
    spec.leading = std::max(spec.leading, Leading(schema).size());
    ReadCounts(schema, "Properties", spec.members);
    for (const auto& property : json::FindObject(schema, "properties").items()) {
      spec.names.push_back(property.key());
      if (json::Member(property.value(), "required") == true) spec.required.insert(property.key());
    }
    if (!json::Member(schema, "required").is_boolean()) {  // As it is in draft 3.
      for (const Value& name : json::FindArray(schema, "required")) {
        if (!name.is_string()) Fail(Fault::kMalformed, "'required' should hold only strings");
        spec.required.insert(name.get<std::string>());
      }
    }
    for (const auto& entry : json::FindObject(schema, "patternProperties").items()) {
      spec.name_patterns.insert(entry.key());
    }
    spec.has_names = !spec.names.empty() || !spec.required.empty();
    spec.has_others |= schema.contains("additionalProperties") || !spec.name_patterns.empty();
  }

  const Value& Resolve(std::string_view pointer) const {
    if (pointer != "#" && !pointer.starts_with("#/")) {
      Fail(Fault::kUnsupported, "'$ref' is {}, but only local ones such as '#/$defs/Name' are read",
           Quote(pointer));
    }
    try {
      return root_.at(Value::json_pointer(std::string(pointer.substr(1))));
    } catch (const Value::exception&) {
      Fail(Fault::kMalformed, "'$ref' is {}, which is not in the schema", Quote(pointer));
    }
  }

  // Before draft 2020-12, these are a list under "items", and the rest are "additionalItems".
  static const Value& Leading(const Value& schema) {
    return json::FindArray(schema,
                           json::Member(schema, "items").is_array() ? "items" : "prefixItems");
  }

  static Values ItemSchemas(const Spec& spec, size_t index) {
    Values found;
    for (const Value* schema : spec.schemas) {
      const Value& items = json::Member(*schema, "items");
      const Value& item = index < Leading(*schema).size() ? Leading(*schema)[index]
                          : items.is_array()              ? json::Member(*schema, "additionalItems")
                                                          : items;
      if (!item.is_null()) found.push_back(&item);
    }
    return found;
  }

  // For the member `name`, or if that is null for one whose name matches only `pattern`, if any.
  Values MemberSchemas(const Spec& spec, const std::string* name, const std::string* pattern = {}) {
    Values found;
    for (const Value* schema : spec.schemas) {
      const size_t before = found.size();
      const Value& properties = json::Member(*schema, "properties");
      rules_.budget().Spend(kSchemaSteps + properties.size());
      if (name != nullptr && properties.contains(*name)) found.push_back(&properties[*name]);
      for (const auto& entry : json::Member(*schema, "patternProperties").items()) {
        rules_.budget().Spend(kSchemaSteps);
        if (name != nullptr ? Matches(entry.key(), *name) : pattern && entry.key() == *pattern) {
          found.push_back(&entry.value());
        }
      }
      const Value& others = json::Member(*schema, "additionalProperties");
      if (found.size() == before && !others.is_null()) found.push_back(&others);
      const Values names = Each(json::Member(*schema, "propertyNames"));
      if (name != nullptr && !Admits(Gather(names), *name)) found.push_back(&nothing_);
    }
    return found;
  }

  bool Matches(const std::string& pattern, const std::string& text) {
    const auto entry =
        dfas_.try_emplace(pattern, std::vector<Pattern>{{pattern}}, 0, rules_.budget());
    rules_.budget().Spend(kSchemaSteps * text.size());
    return entry.first->second.Accepts(text);
  }

  // Validates a value that a schema spells out.
  bool Admits(const Spec& spec, const Value& value, int depth = 0) {
    const auto admits = [&](const Values& schemas, const Value& part) {
      return Admits(Gather(schemas, depth + 1), part, depth + 1);
    };
    const auto satisfies = [&](const Value* schema) { return admits({schema}, value); };
    if ((spec.types & TypeOf(value)) == 0 || any_of(spec.unwanted, satisfies)) return false;
    for (const Values& list : spec.lists) {
      rules_.budget().Spend(list.size());
      if (!any_of(list, [&](const Value* entry) { return *entry == value; })) return false;
    }
    for (const Spec::Choice& choice : spec.choices) {
      const auto count = std::ranges::count_if(choice.entries, satisfies);
      if (count == 0 || (choice.exclusive && count > 1)) return false;
    }
    if (value.is_number()) {
      const auto whole = json::AsInteger(value);
      return value >= spec.interval.min && value <= spec.interval.max &&
             (spec.multiple == 0 || (whole && *whole % spec.multiple == 0));
    }
    if (value.is_string()) {
      const auto& text = value.get_ref<const std::string&>();
      return spec.length.Contains(CountCharacters(text)) &&
             all_of(spec.patterns, [&](const Pattern& p) { return Matches(p.text, text); });
    }
    if (!value.is_structured()) return true;
    size_t count = 0;
    for (const auto& item : value.items()) {
      const Values schemas =
          value.is_array() ? ItemSchemas(spec, count) : MemberSchemas(spec, &item.key());
      if (!admits(schemas, item.value())) return false;
      ++count;
    }
    if (value.is_array()) return spec.items.Contains(count);
    return spec.members.Contains(count) &&
           all_of(spec.required, [&](const std::string& name) { return value.contains(name); });
  }

  // Whether their types or their lists show that no value satisfies both.
  bool AreApart(const Values& first, const Values& second) {
    const Spec a = Gather(first);
    const Spec b = Gather(second);
    const auto suits_both = [&](const Value* v) { return Admits(a, *v) && Admits(b, *v); };
    if (a.lists.empty() && b.lists.empty()) return (a.types & b.types) == 0;
    return !any_of((a.lists.empty() ? b : a).lists[0], suits_both);
  }

  // Narrows `spec`, if need be, so that none of its values of this type satisfies `schema`.
  // Returns false if it finds no way.
  bool Avoid(const Value& schema, int type, Spec& spec, int depth = 0) {
    const Spec other = Gather({&schema}, depth);
    if ((other.types & type) == 0) return true;
    const auto is_written = [&](const Value* v) { return (TypeOf(*v) & type) && Admits(spec, *v); };
    if (!other.lists.empty()) return !any_of(other.lists[0], is_written);
    const auto avoids = [&](const Value* entry) { return Avoid(*entry, type, spec, depth + 1); };
    if (any_of(other.choices, [&](auto& choice) { return all_of(choice.entries, avoids); })) {
      return true;
    }
    if ((other.types & ~other.implied & type) == type && other.choices.empty() &&
        other.unwanted.empty()) {
      spec.types = 0;  // It takes every such value.
      return true;
    }
    const auto miss = [](auto a, auto b) { return a.min > b.max || a.max < b.min; };
    if ((type & kNumber) != 0) return miss(spec.interval, other.interval);
    if (type == kString) {
      if (!other.patterns.empty()) spec.formats.push_back({other.patterns[0].text, false});
      return !other.patterns.empty() || miss(spec.length, other.length);
    }
    if (type == kArray) {
      if (miss(spec.items, other.items)) return true;
      spec.items.min = std::max(spec.items.min, 1U);
      return AreApart(ItemSchemas(spec, 0), ItemSchemas(other, 0));
    }
    if (type != kObject || !spec.has_names) return false;
    const auto differs = [&](const std::string& name) {
      return AreApart(MemberSchemas(spec, &name), MemberSchemas(other, &name));
    };
    const auto is_optional = [&](const std::string& name) { return !spec.required.contains(name); };
    const auto is_absent = [&](const std::string& name) {
      return is_optional(name) && std::ranges::count(spec.names, name) == 0;
    };
    if (any_of(spec.required, differs) || any_of(other.required, is_absent)) return true;
    if (const auto tag = std::ranges::find_if(spec.names, differs); tag != spec.names.end()) {
      return spec.required.insert(*tag).second;
    }
    const auto name = std::ranges::find_if(other.required, is_optional);
    return name != other.required.end() && std::erase(spec.names, *name) > 0;
  }

  RuleId RuleFor(const Goal& goal) {
    rules_.budget().Spend(kSchemaSteps * (goal.all.size() + goal.none.size()));
    const auto [entry, is_new] = goals_.try_emplace(goal);
    if (is_new) undefined_.emplace_back(goal, entry->second = rules_.Declare());
    return entry->second;
  }

  RuleId Compile(const Goal& goal) {
    Spec spec = Gather(goal.all);
    if (goal.is_arguments) spec.types &= kObject;
    if (spec.types == 0 || goal.chosen == kMaxChosen) return rules_.Choice({});
    spec.unwanted.insert(spec.unwanted.end(), goal.none.begin(), goal.none.end());
    std::vector<RuleId> forms;
    if (!spec.lists.empty()) {
      for (const Value* value : spec.lists[0]) {
        if (Admits(spec, *value)) forms.push_back(rules_.Literal(*value));
      }
    } else if (goal.chosen < spec.choices.size()) {
      const auto& [entries, exclusive] = spec.choices[goal.chosen];
      for (const Value* entry : entries) {
        Goal next = goal;
        next.all.push_back(entry);
        ++next.chosen;
        if (exclusive) std::ranges::remove_copy(entries, std::back_inserter(next.none), entry);
        forms.push_back(RuleFor(next));
      }
    } else {
      const Values unwanted = std::exchange(spec.unwanted, {});
      spec.choices.clear();
      int types = spec.types == kAny && spec.implied != 0 ? spec.implied : spec.types;
      if (spec.implied == 0 && types == kAny && unwanted.empty()) return rules_.any();
      for (const TypeRow& row : kTypes) {
        if ((types & row.type) != row.type) continue;
        types &= ~row.type;
        Spec narrowed = spec;
        for (const Value* schema : unwanted) {
          if (narrowed.types == 0 || Avoid(*schema, row.type, narrowed)) continue;
          place_ = schema;
          Fail(Fault::kUnsupported,
               "'oneOf' or 'not' cannot be enforced, since no type, constant, "
               "pattern or required member rules this entry out");
        }
        if (!goal.all.empty()) place_ = goal.all.back();
        if (narrowed.types != 0) forms.push_back(OfType(row.type, narrowed, goal.is_arguments));
      }
    }
    return rules_.Choice(forms);
  }

  RuleId OfType(Type type, Spec& spec, bool is_arguments) {
    if (type == kNull) return rules_.Literal(nullptr);
    if (type == kBoolean) return rules_.Choice({rules_.Literal(true), rules_.Literal(false)});
    if (type == kNumber) return rules_.Number(spec.interval, spec.multiple);
    if (type == kInteger) return rules_.Number(spec.interval, std::max<int64_t>(spec.multiple, 1));
    if (type == kObject) return Object(spec, is_arguments);
    if (type == kString) {
      spec.patterns.insert(spec.patterns.end(), spec.formats.begin(), spec.formats.end());
      return rules_.String(spec.length, spec.patterns);
    }
    std::vector<RuleId> items;
    for (size_t i = 0; i <= spec.leading; ++i) items.push_back(RuleFor({ItemSchemas(spec, i)}));
    return rules_.Enclose("[]",
                          rules_.Items({items.begin(), items.end() - 1}, items.back(), spec.items));
  }

  // An object that names its members gets no others.
  RuleId Object(Spec& spec, bool is_arguments) {
    const bool has_keywords = is_arguments && rules_.python();
    const std::string_view brackets = has_keywords ? "()" : "{}";
    const RuleId colon = rules_.Text(has_keywords ? "=" : ": ");
    if (!spec.has_names && (spec.has_others || !is_arguments)) {
      if (spec.members.min > 1) {
        Fail(Fault::kUnsupported, "'minProperties' above 1 is enforced only with 'properties'");
      }
      std::vector<RuleId> kinds = {Unnamed(spec, nullptr, colon)};
      for (const auto& pattern : spec.name_patterns) {
        kinds.push_back(Unnamed(spec, &pattern, colon));
      }
      return rules_.Enclose(brackets, rules_.Items({}, rules_.Choice(kinds), spec.members));
    }
    spec.names.insert(spec.names.end(), spec.required.begin(), spec.required.end());
    std::set<std::string> seen;
    std::vector<JsonGrammar::Member> members;
    for (const std::string& name : spec.names) {
      if (!seen.insert(name).second) continue;
      const bool is_bare = has_keywords && IsName(name);
      const RuleId key = is_bare ? rules_.Text(name) : rules_.Literal(name);
      const RuleId value = RuleFor({MemberSchemas(spec, &name)});
      members.push_back({rules_.Sequence({key, colon, value}), spec.required.contains(name)});
    }
    return rules_.Enclose(brackets, rules_.Members(members, spec.members));
  }

  // A member whose name matches `pattern` and no other, or none if that is null.
  RuleId Unnamed(const Spec& spec, const std::string* pattern, RuleId colon) {
    Goal name = {{&text_}};
    for (const Value* schema : spec.schemas) {
      if (schema->contains("propertyNames")) name.all.push_back(&(*schema)["propertyNames"]);
    }
    for (const std::string& other : spec.name_patterns) {
      const auto made = made_.try_emplace(other, Value{{"pattern", other}}).first;
      (&other == pattern ? name.all : name.none).push_back(&made->second);
    }
    return rules_.Sequence(
        {RuleFor(name), colon, RuleFor({MemberSchemas(spec, nullptr, pattern)})});
  }

  const Value nothing_ = false;
  const Value text_ = {{"type", "string"}};
  const Value& root_;
  bool is_arguments_;
  JsonGrammar rules_;
  const Value* place_ = nullptr;  // The schema that an error is about.
  std::map<Goal, RuleId> goals_;
  std::list<std::pair<Goal, RuleId>> undefined_;
  std::map<std::string, Dfa> dfas_;
  std::map<std::string, Value> made_;  // A schema for each pattern of names.
};

}  // namespace

bool IsName(std::string_view text) {
  return !text.empty() && all_of(text, [](char c) {
    return c == '_' || c == '-' || c == '.' || IsDigit(c) || IsLetter(c);
  });
}

JsonSchema::JsonSchema(const Value& schema, Form form)
    : grammar_(std::make_shared<const Grammar>(Compiler(schema, form).Run())) {}

JsonSchema JsonSchema::Parse(Bytes text) {
  return JsonSchema(json::Parse(text, {.max_bytes = kMaxSchemaBytes}));
}

JsonSchema JsonSchema::AnyObject() { return Parse(AsBytes(R"({"type": "object"})")); }

}  // namespace ullm
