// Jinja's operators, filters, tests and functions, and Python's methods, in one table.

#include <algorithm>
#include <cmath>

#include "ullm/base/error.h"
#include "ullm/chat/jinja/jinja.h"

namespace ullm::jinja {
namespace {

using enum Type;

int64_t IntOr(const Value& value, int64_t absent) {
  return value.type == kNone ? absent : value.AsInt();
}

std::optional<std::string_view> OptionalView(const Value& value) {
  return value.type == kNone ? std::nullopt : std::optional(value.view());
}

Value Join(std::span<const Value> items, const Text& separator = {}, Type type = kString) {
  Text text;
  for (const Value& item : items) {
    if (&item != items.data()) text.Append(separator);
    Print(item, text);
  }
  return String(std::move(text), type);
}

// Operators.

Value Arithmetic(char op, const Value& a, const Value& b) {
  const double x = a.AsFloat();
  const double y = b.AsFloat();
  const bool divides = op == '/' || op == '%' || op == 'f';  // The last is floor division.
  if (divides && y == 0) Fail(Fault::kUnsupported, "a number is divided by zero");
  if (op == '/') return Float(x / y);
  if (!divides && (a.type == kFloat || b.type == kFloat)) {
    return Float(op == '+' ? x + y : op == '-' ? x - y : x * y);
  }
  const int64_t i = a.AsInt();
  const int64_t j = b.AsInt();
  int64_t result = 0;
  if (divides     ? i == INT64_MIN
      : op == '+' ? __builtin_add_overflow(i, j, &result)
      : op == '-' ? __builtin_sub_overflow(i, j, &result)
                  : __builtin_mul_overflow(i, j, &result)) {
    Fail(Fault::kUnsupported, "an integer is too large");
  }
  if (!divides) return Int(result);
  const bool rounds_up = i % j != 0 && (i < 0) != (j < 0);  // Python rounds down.
  return Int(op == '%' ? i % j + (rounds_up ? j : 0) : i / j - (rounds_up ? 1 : 0));
}

Value Add(Arguments a) {
  if (a[0].is_string()) {
    const bool is_markup = a[0].type == kMarkup || a[1].type == kMarkup;
    Text sum;
    for (const Value& term : a.all) {
      is_markup&& term.type != kMarkup ? sum.Append(EscapeHtml(term.text()))
                                       : sum.Append(term.text());
    }
    return String(std::move(sum), is_markup ? kMarkup : kString);
  }
  if (!a[0].Is(kList, kTuple)) return Arithmetic('+', a[0], a[1]);
  if (a[1].type != a[0].type) Misused(a[1], "added to a list");
  std::vector<Value> items = Iterate(a[0]);
  items.insert(items.end(), a[1].contents->items.begin(), a[1].contents->items.end());
  return List(std::move(items), a[0].type);
}

Value Repeat(const Value& text, int64_t times) {
  Text repeated;
  for (int64_t i = 0; i < times; ++i) repeated.Append(text.text());
  return String(std::move(repeated));
}

Value Multiply(Arguments a) {
  if (a[0].is_string()) return Repeat(a[0], a[1].AsInt());
  return a[1].is_string() ? Repeat(a[1], a[0].AsInt()) : Arithmetic('*', a[0], a[1]);
}

Value Equals(Arguments a) { return Bool(Equal(a[0], a[1])); }
Value Differs(Arguments a) { return Bool(!Equal(a[0], a[1])); }

Value In(Arguments a) {
  if (!a[1].is_string()) {
    return Bool(std::ranges::any_of(Iterate(a[1]), [&](const Value& v) { return Equal(v, a[0]); }));
  }
  SpendOnSearch(a[1].view(), a[0].view());
  return Bool(a[1].view().find(a[0].view()) != std::string_view::npos);
}

Value Slice(Arguments a) {
  const Value& whole = a[0];
  if (!whole.Is(kString, kView)) Misused(whole, "sliced");
  std::vector<size_t> offsets;
  if (whole.is_string()) offsets = CharacterOffsets(whole.view());
  const int64_t size =
      whole.is_string() ? std::ssize(offsets) - 1 : std::ssize(whole.contents->items);
  const int64_t step = std::clamp(IntOr(a[3], 1), -size - 1, size + 1);
  if (step == 0) Fail(Fault::kUnsupported, "a slice's step is zero");
  const int64_t low = step > 0 ? 0 : -1;
  const auto bound = [&](const Value& given, bool is_low) {
    if (given.type == kNone) return is_low ? low : low + size;
    return std::clamp(given.AsInt() + (given.integer < 0 ? size : 0), low, low + size);
  };
  const int64_t begin = bound(a[1], step > 0);
  const int64_t end = bound(a[2], step < 0);
  if (whole.is_string() && step == 1) {
    return String(whole.text().Slice(offsets[begin], offsets[std::max(begin, end)]), whole.type);
  }
  const std::vector<Value> all = Iterate(whole);
  std::vector<Value> items;
  for (int64_t i = begin; step > 0 ? i < end : i > end; i += step) items.push_back(all[i]);
  return whole.is_string() ? Join(items) : List(std::move(items), whole.type);
}

Value DictOf(std::span<const Value> keys_and_items, Type type) {
  Value dict = Dict({}, type);
  for (size_t i = 0; i + 1 < keys_and_items.size(); i += 2) {
    Store(dict, keys_and_items[i], keys_and_items[i + 1]);
  }
  return dict;
}

template <Type first, Type last = first>
Value IsOfType(Arguments a) {
  return Bool(a[0].Is(first, last));
}

// Strings.

template <Ends ends>
Value Stripped(Arguments a) {
  return String(Strip(a[0].text(), ends, OptionalView(a[1])), a[0].type);
}

template <Case wanted>
Value InCase(Arguments a) {
  return String(ChangeCase(a[0].text(), wanted));
}

// Makes a filter of a string's method. Filters take any value, and print it first.
template <Value (*method)(Arguments)>
Value OnPrinted(Arguments a) {
  std::vector<Value> all(a.all.begin(), a.all.end());
  all[0] = ToString(all[0]);
  return method({all});
}

std::vector<Value> Fields(const Value& text, const Value& separator, const Value& limit) {
  std::vector<Value> fields;
  for (Text& field : Split(text.text(), OptionalView(separator), IntOr(limit, -1))) {
    fields.push_back(String(std::move(field)));
  }
  return fields;
}

Value Replace(Arguments a) {
  return Join(Fields(a[0], ToString(a[1]), a[3]), ToString(a[2]).text());
}

template <bool at_start>
Value HasAffix(Arguments a) {
  const std::vector<Value> affixes = a[1].type == kTuple ? Iterate(a[1]) : std::vector{a[1]};
  return Bool(std::ranges::any_of(affixes, [&](const Value& affix) {
    SpendOnSearch(affix.view(), "");
    return at_start ? a[0].view().starts_with(affix.view()) : a[0].view().ends_with(affix.view());
  }));
}

Value Indentation(const Value& width) {
  return width.is_string() ? width : Repeat(Trusted(" "), IntOr(width, 4));
}

Value Indent(Arguments a) {
  const Value indentation = Indentation(a[1]);
  const std::vector<Text> lines = Split(a[0].text(), "\n", -1);
  Text text;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (i > 0) text.Append("\n");
    if (i == 0 ? bool{a[2]} : a[3] || lines[i].size() != 0) text.Append(indentation.text());
    text.Append(lines[i]);
  }
  return String(std::move(text));
}

Value ToJson(Arguments a) {
  Notation notation = {.quoting = a[1] ? Quoting::kAsciiJson : Quoting::kJson};
  if (a[2].type != kNone) {
    notation.indent = Indentation(a[2]).text();
    notation.comma = {",", true};
  }
  if (a[3].type != kNone) {
    notation.comma = Item(a[3], Int(0)).text();
    notation.colon = Item(a[3], Int(1)).text();
  }
  notation.sort_keys = bool{a[4]};
  Text text;
  Write(a[0], notation, text);
  return String(std::move(text));
}

std::optional<double> ToNumber(const Value& value) {
  if (value.is_number() || value.type == kUndefined) return value.AsFloat();
  if (!value.is_string()) return std::nullopt;
  const Text text = Strip(value.text(), Ends::kBoth);
  return ParseNumber<double>(text.view().substr(text.view().starts_with('+') ? 1 : 0));
}

Value ToInt(Arguments a) {
  const std::optional<double> number = ToNumber(a[0]);
  if (!number) return a.all.size() > 1 ? a[1] : Int(0);
  if (!(std::abs(*number) < 0x1p53)) Fail(Fault::kUnsupported, "an integer is too large");
  return Int(static_cast<int64_t>(*number));
}

Value ToFloat(Arguments a) {
  const std::optional<double> number = ToNumber(a[0]);
  return number ? Float(*number) : a.all.size() > 1 ? a[1] : Float(0);
}

// Lists and dicts.

Value Length(Arguments a) {
  if (a[0].is_string()) return Int(std::ssize(CharacterOffsets(a[0].view())) - 1);
  if (a[0].type == kUndefined) return Int(0);
  if (!a[0].Is(kList, kDict)) Misused(a[0], "counted");
  return Int(std::ssize(a[0].contents->items));
}

Value Default(Arguments a) {
  if (a[0].type != kUndefined && (a[0] || !a[2])) return a[0];
  return a.all.size() > 1 ? a[1] : Trusted("");
}

const Value::Contents& DictContents(const Value& dict) {
  if (dict.type != kDict) Misused(dict, "used as a dict");
  return *dict.contents;
}

Value Get(Arguments a) {
  DictContents(a[0]);
  const Value* item = Find(a[0], a[1]);
  return item != nullptr ? *item : a[2];
}

Value Pairs(const Value& dict, Type type) {
  const Value::Contents& contents = DictContents(dict);
  std::vector<Value> pairs(contents.keys.size());
  for (size_t i = 0; i < pairs.size(); ++i) {
    pairs[i] = List({contents.keys[i], contents.items[i]}, kTuple);
  }
  return List(std::move(pairs), type);
}

// Follows a filter's `attribute`, such as "function.name". None is the item itself.
Value Follow(Value item, const Value& path) {
  if (!path.is_string()) return path.type == kNone ? item : Item(item, path);
  for (const Value& key : Fields(path, Trusted("."), None())) {
    const bool is_index = key && key.view().find_first_not_of("0123456789") == std::string::npos;
    item = Item(item, is_index ? ToInt({{&key, 1}}) : key);
  }
  return item;
}

Value SortKey(const Value& item, const Value& case_sensitive, const Value& path) {
  const Value key = Follow(item, path);
  return key.is_string() && !case_sensitive ? String(ChangeCase(key.text(), Case::kLower)) : key;
}

Value Sort(const Value& list, bool reverse, const Value& case_sensitive, const Value& path) {
  Members keyed;
  for (const Value& item : Iterate(list)) {
    keyed.emplace_back(SortKey(item, case_sensitive, path), item);
  }
  std::ranges::stable_sort(keyed, [&](const auto& a, const auto& b) {
    return reverse ? Less(b.first, a.first) : Less(a.first, b.first);
  });
  std::vector<Value> items(keyed.size());
  std::ranges::transform(keyed, items.begin(), &Members::value_type::second);
  return List(std::move(items));
}

Value SortDict(Arguments a) {
  return Sort(Pairs(a[0], kList), bool{a[3]}, a[1], Int(OptionalView(a[2]) == "value" ? 1 : 0));
}

Value Unique(Arguments a) {
  const Value firsts = Dict({});
  for (const Value& item : Iterate(a[0])) {
    const Value key = SortKey(item, a[1], a[2]);
    if (Find(firsts, key) == nullptr) Store(firsts, key, item);
  }
  return List(firsts.contents->items, kGenerator);
}

Value Reverse(Arguments a) {
  std::vector<Value> items = Iterate(a[0]);
  std::ranges::reverse(items);
  return a[0].is_string() ? Join(items) : List(std::move(items), kGenerator);
}

// Applies to `item` the filter or test that is named by the first of `call`.
Value Apply(std::string_view prefix, std::span<const Value> call, const Value& item) {
  const std::string name = Format("{}{}", prefix, call[0].view());
  const Builtin* builtin = FindBuiltin(name);
  if (builtin == nullptr || std::ranges::count(builtin->parameters, ' ') < std::ssize(call) - 1) {
    Fail(Fault::kUnsupported, "{} is not supported", Quote(name));
  }
  std::vector<Value> all(call.begin(), call.end());
  all[0] = item;
  return builtin->call({all});
}

Value Map(Arguments a) {
  std::vector<Value> items = a[0] ? Iterate(a[0]) : std::vector<Value>();
  for (Value& item : items) {
    item = a[1].type == kNone ? Follow(item, a[4]) : Apply("|", a.all.subspan(1), item);
    if (item.type == kUndefined && a[5].type != kNone) item = a[5];
  }
  return List(std::move(items), kGenerator);
}

template <bool keeps, bool by_attribute>
Value Select(Arguments a) {
  const auto test = a.all.subspan(std::min<size_t>(by_attribute ? 2 : 1, a.all.size()));
  std::vector<Value> items = a[0] ? Iterate(a[0]) : std::vector<Value>();
  std::erase_if(items, [&](const Value& item) {
    const Value tested = by_attribute ? Follow(item, a[1]) : item;
    return bool{test.empty() ? tested : Apply("is ", test, tested)} != keeps;
  });
  return List(std::move(items), kGenerator);
}

Value JoinItems(Arguments a) {
  std::vector<Value> items = Iterate(a[0]);
  for (Value& item : items) item = Follow(item, a[2]);
  return a[1].type == kNone ? Join(items) : Join(items, ToString(a[1]).text());
}

Value Range(Arguments a) {
  constexpr size_t kLongest = 100'000;  // As in Jinja's sandbox.
  const bool has_start = a.all.size() > 2;
  const int64_t end = a[has_start ? 2 : 1].AsInt();
  const int64_t step = IntOr(a[3], 1);
  std::vector<Value> items;
  for (Value i = Int(has_start ? a[1].AsInt() : 0); step < 0 ? i.integer > end : i.integer < end;
       i = Arithmetic('+', i, Int(step))) {
    if (items.size() == kLongest) Fail(Fault::kUnsupported, "a range is too long");
    items.push_back(i);
  }
  return List(std::move(items), kView);
}

// Its Fault tells a conversation that the template refuses from a template that cannot be run.
Value Raise(Arguments a) { throw Error(Fault::kArgument, std::string(ToString(a[1]).view())); }

Value Now(Arguments a) {
  if (a[0].type != kFunction) Misused(a[0], "called");
  return String(FormatTime(a[1].text(), a[0].integer));
}

using A = Arguments;

constexpr Builtin kBuiltins[] = {
    {".", "", [](A a) { return Attribute(a[0], a[1]); }},
    {"[]", "", [](A a) { return Item(a[0], a[1]); }},
    {"[:]", "", Slice},
    {"[,]", "",
     [](A a) {
       return List({a.all.begin(), a.all.end()});
     }},
    {"(,)", "",
     [](A a) {
       return List({a.all.begin(), a.all.end()}, kTuple);
     }},
    {"{:}", "", [](A a) { return DictOf(a.all, kDict); }},
    {"+", "", Add},
    {"-", "", [](A a) { return Arithmetic('-', a[0], a[1]); }},
    {"*", "", Multiply},
    {"/", "", [](A a) { return Arithmetic('/', a[0], a[1]); }},
    {"//", "", [](A a) { return Arithmetic('f', a[0], a[1]); }},
    {"%", "", [](A a) { return Arithmetic('%', a[0], a[1]); }},
    {"~", "", [](A a) { return Join(a.all); }},
    {"==", "", Equals},
    {"!=", "", Differs},
    {"<", "", [](A a) { return Bool(Less(a[0], a[1])); }},
    {">", "", [](A a) { return Bool(Less(a[1], a[0])); }},
    {"<=", "", [](A a) { return Bool(Less(a[0], a[1]) || Equal(a[0], a[1])); }},
    {">=", "", [](A a) { return Bool(Less(a[1], a[0]) || Equal(a[0], a[1])); }},
    {"in", "", In},
    {"not", "", [](A a) { return Bool(!a[0]); }},

    {"is defined", "", IsOfType<kNone, kMacro>},
    {"is undefined", "", IsOfType<kUndefined>},
    {"is none", "", IsOfType<kNone>},
    {"is boolean", "", IsOfType<kBool>},
    {"is integer", "", IsOfType<kInt>},
    {"is float", "", IsOfType<kFloat>},
    {"is number", "", IsOfType<kBool, kFloat>},
    {"is string", "", IsOfType<kString, kMarkup>},
    {"is mapping", "", IsOfType<kDict>},
    {"is sequence", "",
     [](A a) { return Bool(a[0].type == kUndefined || a[0].Is(kString, kDict)); }},
    {"is iterable", "",
     [](A a) { return Bool(a[0].type == kUndefined || a[0].Is(kString, kGenerator)); }},
    {"is true", "", [](A a) { return Bool(a[0].type == kBool && a[0]); }},
    {"is false", "", [](A a) { return Bool(a[0].type == kBool && !a[0]); }},
    {"is sameas", "other ", [](A a) { return Bool(a[0].type == a[1].type && Equal(a[0], a[1])); }},
    {"is equalto", "other ", Equals},
    {"is eq", "other ", Equals},
    {"is ==", "other ", Equals},
    {"is ne", "other ", Differs},
    {"is !=", "other ", Differs},
    {"is in", "seq ", In},

    {"|capitalize", "", OnPrinted<InCase<Case::kCapitalized>>},
    {"|count", "", Length},
    {"|default", "default_value boolean ", Default},
    {"|dictsort", "case_sensitive by reverse ", SortDict},
    {"|first", "", [](A a) { return Item(List(Iterate(a[0])), Int(0)); }},
    {"|float", "default ", ToFloat},
    {"|indent", "width first blank ", Indent},
    {"|int", "default ", ToInt},
    {"|items", "",
     [](A a) { return Pairs(a[0].type == kUndefined ? Dict({}) : a[0], kGenerator); }},
    {"|join", "d attribute ", JoinItems},
    {"|last", "", [](A a) { return Item(List(Iterate(a[0])), Int(-1)); }},
    {"|length", "", Length},
    {"|list", "", [](A a) { return List(Iterate(a[0])); }},
    {"|lower", "", OnPrinted<InCase<Case::kLower>>},
    {"|map", "filter first second attribute default ", Map},
    {"|max", "", [](A a) { return Item(Sort(a[0], true, None(), None()), Int(0)); }},
    {"|min", "", [](A a) { return Item(Sort(a[0], false, None(), None()), Int(0)); }},
    {"|reject", "*", Select<false, false>},
    {"|rejectattr", "*", Select<false, true>},
    {"|replace", "old new count ", OnPrinted<Replace>},
    {"|reverse", "", Reverse},
    {"|safe", "", [](A a) { return Join(a.all, {}, kMarkup); }},
    {"|select", "*", Select<true, false>},
    {"|selectattr", "*", Select<true, true>},
    {"|sort", "reverse case_sensitive attribute ",
     [](A a) { return Sort(a[0], bool{a[1]}, a[2], a[3]); }},
    {"|string", "", [](A a) { return ToString(a[0]); }},
    {"|tojson", "ensure_ascii indent separators sort_keys ", ToJson},
    {"|trim", "chars ", OnPrinted<Stripped<Ends::kBoth>>},
    {"|unique", "case_sensitive attribute ", Unique},
    {"|upper", "", OnPrinted<InCase<Case::kUpper>>},

    {".capitalize", "", InCase<Case::kCapitalized>},
    {".endswith", "suffix ", HasAffix<false>},
    {".get", "key default ", Get},
    {".items", "", [](A a) { return Pairs(a[0], kView); }},
    {".join", "iterable ", [](A a) { return Join(Iterate(a[1]), a[0].text()); }},
    {".keys", "", [](A a) { return List(DictContents(a[0]).keys, kView); }},
    {".lower", "", InCase<Case::kLower>},
    {".lstrip", "chars ", Stripped<Ends::kLeft>},
    {".replace", "old new count ", Replace},
    {".rstrip", "chars ", Stripped<Ends::kRight>},
    {".split", "sep maxsplit ", [](A a) { return List(Fields(a[0], a[1], a[2])); }},
    {".startswith", "prefix ", HasAffix<true>},
    {".strip", "chars ", Stripped<Ends::kBoth>},
    {".title", "", InCase<Case::kTitle>},
    {".upper", "", InCase<Case::kUpper>},
    {".values", "", [](A a) { return List(DictContents(a[0]).items, kView); }},

    {"dict", "**", [](A a) { return DictOf(a.all.subspan(1), kDict); }},
    {"namespace", "**", [](A a) { return DictOf(a.all.subspan(1), kNamespace); }},
    {"raise_exception", "message ", Raise},
    {"range", "start stop step ", Range},
    {"strftime_now", "format ", Now},
};

}  // namespace

const Value& Arguments::operator[](size_t index) const {
  static const Value kAbsent = None();
  return index < all.size() ? all[index] : kAbsent;
}

const Builtin* FindBuiltin(std::string_view name) {
  const Builtin* found = std::ranges::find(kBuiltins, name, &Builtin::name);
  return found == std::end(kBuiltins) ? nullptr : found;
}

}  // namespace ullm::jinja
