// The rules of JSON's syntax. A value is written on one line, with a space after each comma and
// colon and no other whitespace, so a model cannot spend its tokens on layout.

#ifndef ULLM_GENERATE_JSON_SCHEMA_JSON_GRAMMAR_H_
#define ULLM_GENERATE_JSON_SCHEMA_JSON_GRAMMAR_H_

#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

#include "ullm/generate/json_schema/grammar.h"

namespace ullm {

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

struct MemberRule {
  RuleId name;
  RuleId value;
  bool required;
};

class JsonGrammar : public Grammar {
 public:
  JsonGrammar();

  RuleId String(Counts characters = {});
  RuleId Integer(Interval interval = {});
  RuleId Number(Interval interval = {});
  RuleId Array(std::span<const RuleId> first, RuleId other, Counts items = {});
  RuleId Object(std::span<const MemberRule> members);  // In this order.
  RuleId Dictionary(RuleId value);                     // An object with any names.
  RuleId any() const { return any_; }

 private:
  RuleId Character();
  RuleId FixedPoint(Interval interval, size_t decimals);
  RuleId Magnitudes(int64_t min, int64_t max, size_t decimals);
  RuleId Digits(std::string_view min, std::string_view max, size_t decimals);
  RuleId AfterComma(RuleId rule) { return Sequence({Text(", "), rule}); }

  RuleId character_;
  RuleId any_;
};

}  // namespace ullm

#endif  // ULLM_GENERATE_JSON_SCHEMA_JSON_GRAMMAR_H_
