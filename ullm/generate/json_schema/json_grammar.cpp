#include "ullm/generate/json_schema/json_grammar.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "ullm/base/error.h"
#include "ullm/base/utf8.h"

namespace ullm {
namespace {

// A double holds 15 digits exactly, so every parser reads these numbers alike.
constexpr int kMaxDigits = 15;
constexpr int kMaxFreeDepth = 12;
constexpr size_t kMaxRemainders = 4000;

constexpr int64_t PowerOfTen(size_t n) { return n == 0 ? 1 : 10 * PowerOfTen(n - 1); }

using Boxes = std::vector<std::pair<std::string, std::string>>;

// Splits the texts from `min` to `max`, which have one length and agree before `at`, into boxes: in
// a box, each place ranges from its byte of one text to its byte of the other. `zero` and `nine`
// are the least and the greatest byte after the first place.
Boxes Split(const std::string& min, const std::string& max, char zero, char nine, size_t at = 0) {
  if (min > max) return {};
  while (at < min.size() && min[at] == max[at]) ++at;
  const bool cuts_first = min.find_first_not_of(zero, at + 1) != min.npos;
  if (!cuts_first && max.find_first_not_of(nine, at + 1) == max.npos) return {{min, max}};
  const int cut = cuts_first ? min[at] : max[at] - 1;
  const auto fill = [&](int digit, char rest) {
    return (min.substr(0, at) + static_cast<char>(digit)).append(min.size() - at - 1, rest);
  };
  Boxes boxes = Split(min, fill(cut, nine), zero, nine, at);
  std::ranges::move(Split(fill(cut + 1, zero), max, zero, nine, at), std::back_inserter(boxes));
  return boxes;
}

// The nearest number of 15 digits that is not beyond `bound`, which is a minimum if `sign` is 1 and
// a maximum if it is -1. Returns those digits, and the power of ten of the first.
std::pair<int64_t, int> Round(double bound, int sign) {
  const std::string text = Format("{:.{}e}", bound, kMaxDigits - 1);
  int64_t digits = 0;
  int power = 0;
  const std::string joined = text[0] + text.substr(2);
  const char* const end = joined.data() + joined.size();
  const char* const e = std::from_chars(joined.data(), end, digits).ptr;
  std::from_chars(e + (e[1] == '+' ? 2 : 1), end, power);
  const double excess = sign * (bound - json::Parse(AsBytes(text)).get<double>());
  return {digits + (excess > 0 ? sign : 0), power};
}

}  // namespace

JsonGrammar::JsonGrammar(bool python) : quotes_(python ? "\"'" : "\"") {
  const RuleId scalar = Choice({Number(), String(), Literal(true), Literal(false), Literal({})});
  any_ = scalar;
  for (int depth = 0; depth < kMaxFreeDepth; ++depth) {
    const RuleId member = Sequence({String(), Text(": "), any_});
    any_ = Choice({scalar, Enclose("[]", Items({}, any_)), Enclose("{}", Items({}, member))});
  }
}

RuleId JsonGrammar::Literal(const json::Value& value) {
  std::string text = json::Dump(value);
  const RuleId rule = Text(text);
  if (!python()) return rule;
  if (value.is_null() || value.is_boolean()) {
    text = value.is_null() ? "None" : value.get<bool>() ? "True" : "False";
  } else if (value.is_string() && text.find('\'') == text.npos) {
    text.front() = text.back() = '\'';
  }
  return Choice({rule, Text(text)});
}

RuleId JsonGrammar::String(Counts length, const std::vector<Pattern>& patterns) {
  const auto [entry, is_new] = strings_.try_emplace({patterns, length.min, length.max});
  if (!is_new) return entry->second;
  std::optional<Dfa> dfa;
  if (!patterns.empty()) dfa.emplace(patterns, length.min, budget());
  std::vector<RuleId> forms;
  for (const char quote : quotes_) {
    const RuleId inside = dfa ? Matches(*dfa, length.max, quote)
                              : Repeat(Character({{0, kLastCode}}, quote), length.min, length.max);
    forms.push_back(Enclose(std::string(2, quote), inside));
  }
  return entry->second = Choice(forms);
}

// A code point of the set: an escape, or well-formed UTF-8 that is no control character.
RuleId JsonGrammar::Character(const CodeSet& set, char quote) {
  const auto [entry, is_new] = characters_.try_emplace({set, quote});
  if (!is_new) return entry->second;
  // Within each of these ranges, UTF-8 has one length.
  const CodeSet plain = {{' ', quote - 1}, {quote + 1, '['}, {']', '~'},          {0xA0, 0x7FF},
                         {0x800, 0xD7FF},  {0xE000, 0xFFFF}, {0x10000, kLastCode}};
  const std::string escaped = std::string("\"\\/\b\f\n\r\t") + quote;
  const std::string letters = std::string("\"\\/bfnrt") + quote;
  std::vector<RuleId> forms;
  std::vector<RuleId> escapes;
  for (const auto& [first, last] : set) {
    for (const auto& [low, high] : plain) {
      if (first > high || last < low) continue;
      std::string min;
      std::string max;
      AppendUtf8(std::max(first, low), min);
      AppendUtf8(std::min(last, high), max);
      for (const auto& [from, to] : Split(min, max, '\x80', '\xBF')) {
        std::vector<RuleId> bytes;
        for (size_t i = 0; i < from.size(); ++i) bytes.push_back(Byte(from[i], to[i]));
        forms.push_back(Sequence(bytes));
      }
    }
    for (size_t i = 0; i < escaped.size(); ++i) {
      if (first <= escaped[i] && escaped[i] <= last) escapes.push_back(Text({&letters[i], 1}));
    }
  }
  if (set == CodeSet{{0, kLastCode}}) {
    const RuleId hex = Choice({Byte('0', '9'), Byte('a', 'f'), Byte('A', 'F')});
    const RuleId d = OneOf("dD");
    const RuleId not_surrogate =
        Choice({Sequence({OneOf("0123456789abcefABCEF"), hex}), Sequence({d, Byte('0', '7')})});
    const RuleId surrogate_pair =
        Sequence({d, OneOf("89abAB"), hex, hex, Text("\\u"), d, OneOf("cdefCDEF")});
    escapes.push_back(Sequence({Text("u"), Choice({not_surrogate, surrogate_pair}), hex, hex}));
  }
  forms.push_back(Sequence({Text("\\"), Choice(escapes)}));
  return entry->second = Choice(forms);
}

RuleId JsonGrammar::Matches(const Dfa& dfa, uint32_t max_length, char quote) {
  const size_t count = dfa.states.size();
  std::vector<Rule> rules(count, {Rule::Kind::kState, kUnbounded, max_length});
  // Most edges lead to later states, so going backwards takes few passes, here and in Finish().
  std::vector<RuleId> ids(count);
  for (size_t i = count; i-- > 0;) ids[i] = Declare();
  for (bool changed = true; std::exchange(changed, false); budget().Spend(count)) {
    for (size_t i = count; i-- > 0;) {
      uint64_t steps = dfa.states[i].accepts ? 0 : kUnbounded;
      for (const auto& [next, set] : dfa.states[i].edges) {
        steps = std::min(steps, uint64_t{rules[next].min} + 1);
      }
      changed |= std::exchange(rules[i].min, static_cast<uint32_t>(steps)) != steps;
    }
  }
  for (size_t i = 0; i < count; ++i) {
    std::vector<RuleId>& parts = rules[i].parts;
    for (const auto& [next, set] : dfa.states[i].edges) {
      if (rules[next].min == kUnbounded) continue;
      const bool is_nearer = rules[next].min < rules[i].min;
      parts.insert(is_nearer ? parts.begin() : parts.end(), {Character(set, quote), ids[next]});
    }
    if (rules[i].min != kUnbounded) Define(ids[i], rules[i]);
  }
  return ids[0];
}

RuleId JsonGrammar::Number(Interval interval, int64_t multiple) {
  const RuleId digit = Byte('0', '9');
  if (interval == Interval{} && multiple <= 1) {
    const RuleId positive = Sequence({Byte('1', '9'), Repeat(digit, 0, kMaxDigits - 1)});
    const RuleId whole = Sequence({Optional(Text("-")), Choice({Text("0"), positive})});
    const RuleId fraction = Sequence({Text("."), Repeat(digit, 1, kMaxDigits)});
    const RuleId exponent = Sequence({OneOf("eE"), Optional(OneOf("+-")), Repeat(digit, 1, 2)});
    return multiple == 1 ? whole : Sequence({whole, Optional(fraction), Optional(exponent)});
  }
  const std::string zero(multiple == 0 ? kMaxDigits : 1, '0');
  return Choice({interval.min <= 0 && interval.max >= 0 ? Digits(zero, zero, 1, 1) : Choice({}),
                 Positive(interval.min, interval.max, multiple),
                 Sequence({Text("-"), Positive(-interval.max, -interval.min, multiple)})});
}

// Written plainly, or with one digit before the point and an exponent.
RuleId JsonGrammar::Positive(double min, double max, int64_t multiple) {
  min = std::max(min, multiple == 0 ? 1e-307 : 1);
  max = std::min(max, multiple == 0 ? 1e308 : PowerOfTen(kMaxDigits) - 1);
  if (min > max) return Choice({});
  const auto least = Round(min, 1);
  const auto most = Round(max, -1);
  // The numbers whose first digit counts 10^power, with `zeros` before that digit.
  const auto digits = [&](int power, size_t zeros, size_t whole) {
    const int64_t unit = multiple == 0 ? 1 : PowerOfTen(kMaxDigits - whole);
    const int64_t from = power == least.second ? least.first : PowerOfTen(kMaxDigits - 1);
    const int64_t to = (power == most.second ? most.first : PowerOfTen(kMaxDigits) - 1) / unit;
    if (from > to * unit) return Choice({});
    const std::string before(zeros, '0');
    return Digits(before + Format("{}", (from + unit - 1) / unit), before + Format("{}", to), whole,
                  multiple);
  };
  std::vector<RuleId> forms;
  for (int power = std::max(least.second, -kMaxDigits);
       power <= std::min(most.second, kMaxDigits - 1); ++power) {
    forms.push_back(digits(power, std::max(-power, 0), std::max(power + 1, 1)));
  }
  const auto add_powers = [&](int first, int last) {
    if (multiple != 0 || first > last) return;
    const RuleId pad = Optional(Text("0"));
    const RuleId up = Sequence({Optional(Text("+")), pad, Positive(first, last, 1)});
    const RuleId down = Sequence({Text("-"), pad, Positive(-last, -first, 1)});
    forms.push_back(Sequence({digits(first, 0, 1), OneOf("eE"), Choice({up, down})}));
  };
  add_powers(least.second, least.second);
  add_powers(least.second + 1, most.second - 1);
  add_powers(most.second, most.second);
  return Choice(forms);
}

// The digits from `min` to `max`, with a point after `whole` of them. Final zeros may be left out.
RuleId JsonGrammar::Digits(const std::string& min, const std::string& max, size_t whole,
                           int64_t multiple) {
  std::vector<RuleId> forms;
  for (const auto& [from, to] : Split(min, max, '0', '9')) {
    RuleId rest = Sequence({});
    for (size_t i = from.size(); i-- > 0;) {
      rest = Sequence({Byte(from[i], to[i]), rest});
      if (i == whole) rest = Sequence({Text("."), rest});
      if (i >= whole && from.find_first_not_of('0', i) == from.npos) rest = Optional(rest);
    }
    forms.push_back(multiple > 1 ? Multiples(from, to, multiple, 0) : rest);
  }
  return Choice(forms);
}

// The numbers in a box that leave `remainder` when they are divided.
RuleId JsonGrammar::Multiples(const std::string& min, const std::string& max, int64_t of,
                              int64_t remainder) {
  if (remainder >= PowerOfTen(min.size())) return Choice({});
  if (min.empty()) return Sequence({});
  const auto [entry, is_new] = multiples_.try_emplace({min, max, of, remainder});
  if (!is_new) return entry->second;
  if (multiples_.size() > kMaxRemainders) {
    Fail(Fault::kUnsupported, "'multipleOf' is too large to enforce");
  }
  std::vector<RuleId> forms;
  for (char digit = min[0]; digit <= max[0]; ++digit) {
    const int64_t left = (remainder + of - (digit - '0') * PowerOfTen(min.size() - 1) % of) % of;
    forms.push_back(
        Sequence({Byte(digit, digit), Multiples(min.substr(1), max.substr(1), of, left)}));
  }
  return entry->second = Choice(forms);
}

RuleId JsonGrammar::Items(std::vector<RuleId> leading, RuleId other, Counts counts) {
  if (counts.min > counts.max) return Choice({});
  if (leading.empty()) leading.push_back(other);
  const auto count = static_cast<uint32_t>(std::min<size_t>(leading.size(), counts.max));
  RuleId rest = Repeat(AfterComma(other), std::max(counts.min, count) - count,
                       counts.max == kUnbounded ? kUnbounded : counts.max - count);
  for (uint32_t i = count; i-- > 0;) {
    rest = Sequence({i == 0 ? leading[i] : AfterComma(leading[i]), rest});
    if (i >= counts.min) rest = Optional(rest);
  }
  return rest;
}

RuleId JsonGrammar::Members(const std::vector<Member>& members, Counts counts) {
  if (counts.min > members.size()) return Choice({});
  // rests[n] is the members from the i-th on, once n are written. The last stands for more too.
  const size_t last = counts.max < members.size() ? counts.max + 1 : std::max(counts.min, 1U);
  std::vector<RuleId> rests;
  for (size_t n = 0; n <= last; ++n) {
    rests.push_back(counts.Contains(n) ? Sequence({}) : Choice({}));
  }
  for (size_t i = members.size(); i-- > 0;) {
    for (size_t n = 0; n <= last; ++n) {
      RuleId present = Sequence({members[i].rule, rests[std::min(n + 1, last)]});
      if (n > 0) present = AfterComma(present);
      rests[n] = members[i].required ? present : Choice({present, rests[n]});
    }
  }
  return rests[0];
}

RuleId JsonGrammar::Enclose(std::string_view brackets, RuleId inside) {
  return Sequence({Text(brackets.substr(0, 1)), inside, Text(brackets.substr(1))});
}

}  // namespace ullm
