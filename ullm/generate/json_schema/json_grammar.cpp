#include "ullm/generate/json_schema/json_grammar.h"

#include <algorithm>
#include <string>
#include <vector>

#include "ullm/base/format.h"

namespace ullm {
namespace {

// A double holds 15 digits exactly, so every parser reads these numbers alike.
constexpr uint32_t kMaxDigits = 15;
constexpr int64_t kLargestNumber = 999'999'999'999'999;
constexpr size_t kMaxBoundedDecimals = 6;
constexpr int kMaxFreeDepth = 12;

// The least n from -kLargestNumber to kLargestNumber for which `holds`, or else kLargestNumber + 1.
template <class Predicate>
int64_t FirstWhere(const Predicate& holds) {
  int64_t low = -kLargestNumber;
  for (int64_t high = kLargestNumber + 1; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (holds(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

}  // namespace

JsonGrammar::JsonGrammar() : character_(Character()) {
  const RuleId scalar = Choice({Number(), String(), Text("true"), Text("false"), Text("null")});
  any_ = scalar;
  for (int depth = 0; depth < kMaxFreeDepth; ++depth) {
    any_ = Choice({scalar, Array({}, any_), Dictionary(any_)});
  }
}

// One code point: an escape, or well-formed UTF-8 (RFC 3629) that is no control character.
RuleId JsonGrammar::Character() {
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

RuleId JsonGrammar::String(Counts characters) {
  return Sequence({Text("\""), Repeat(character_, characters.min, characters.max), Text("\"")});
}

RuleId JsonGrammar::Integer(Interval interval) {
  if (interval != Interval{}) return FixedPoint(interval, 0);
  const RuleId positive = Sequence({Byte('1', '9'), Repeat(Byte('0', '9'), 0, kMaxDigits - 1)});
  return Sequence({Optional(Text("-")), Choice({Text("0"), positive})});
}

RuleId JsonGrammar::Number(Interval interval) {
  if (interval == Interval{}) {
    const RuleId digit = Byte('0', '9');
    const RuleId fraction = Sequence({Text("."), Repeat(digit, 1, kMaxDigits)});
    const RuleId exponent = Sequence({OneOf("eE"), Optional(OneOf("+-")), Repeat(digit, 1, 2)});
    return Sequence({Integer(), Optional(fraction), Optional(exponent)});
  }
  std::vector<RuleId> forms;
  for (size_t decimals = 0; decimals <= kMaxBoundedDecimals; ++decimals) {
    forms.push_back(FixedPoint(interval, decimals));
  }
  return Choice(forms);
}

// The numbers n / 10^decimals in the interval. The division rounds as a parser of the text does.
RuleId JsonGrammar::FixedPoint(Interval interval, size_t decimals) {
  double scale = 1;
  for (size_t i = 0; i < decimals; ++i) scale *= 10;
  const auto value = [&](int64_t n) { return static_cast<double>(n) / scale; };
  const int64_t min = FirstWhere([&](int64_t n) { return value(n) >= interval.min; });
  const int64_t max = FirstWhere([&](int64_t n) { return value(n) > interval.max; }) - 1;
  return Choice({Magnitudes(std::max<int64_t>(min, 0), max, decimals),
                 Sequence({Text("-"), Magnitudes(std::max<int64_t>(-max, 1), -min, decimals)})});
}

RuleId JsonGrammar::Magnitudes(int64_t min, int64_t max, size_t decimals) {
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
RuleId JsonGrammar::Digits(std::string_view min, std::string_view max, size_t decimals) {
  if (min.empty()) return Sequence({});
  const std::string zeros(min.size() - 1, '0');
  const std::string nines(min.size() - 1, '9');
  std::vector<RuleId> ranges;
  const auto add = [&](int first, int last, std::string_view from, std::string_view to) {
    if (first <= last) ranges.push_back(Sequence({Byte(first, last), Digits(from, to, decimals)}));
  };
  int first = static_cast<uint8_t>(min[0]);
  int last = static_cast<uint8_t>(max[0]);
  if (first == last) {
    add(first, last, min.substr(1), max.substr(1));
  } else {
    if (min.substr(1) != zeros) {
      add(first, first, min.substr(1), nines);
      ++first;
    }
    if (max.substr(1) != nines) {
      add(last, last, zeros, max.substr(1));
      --last;
    }
    add(first, last, zeros, nines);
  }
  return min.size() == decimals ? Sequence({Text("."), Choice(ranges)}) : Choice(ranges);
}

RuleId JsonGrammar::Array(std::span<const RuleId> first, RuleId other, Counts items) {
  if (items.min > items.max) return Choice({});
  std::vector<RuleId> leading(first.begin(), first.end());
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

RuleId JsonGrammar::Object(std::span<const MemberRule> members) {
  // The members from the i-th on, when none has been written yet and when one has.
  RuleId opening = Sequence({});
  RuleId following = opening;
  for (size_t i = members.size(); i-- > 0;) {
    const RuleId member = Sequence({members[i].name, Text(": "), members[i].value});
    const RuleId present = Sequence({member, following});
    opening = members[i].required ? present : Choice({present, opening});
    following =
        members[i].required ? AfterComma(present) : Choice({AfterComma(present), following});
  }
  return Sequence({Text("{"), opening, Text("}")});
}

RuleId JsonGrammar::Dictionary(RuleId value) {
  const RuleId member = Sequence({String(), Text(": "), value});
  const RuleId members = Sequence({member, Repeat(AfterComma(member), 0, kUnbounded)});
  return Sequence({Text("{"), Optional(members), Text("}")});
}

}  // namespace ullm
