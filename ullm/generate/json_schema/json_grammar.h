// The rules of JSON's syntax. A value is written on one line, with a space after each comma and
// colon and no other whitespace, so a model cannot spend its tokens on layout.

#ifndef ULLM_GENERATE_JSON_SCHEMA_JSON_GRAMMAR_H_
#define ULLM_GENERATE_JSON_SCHEMA_JSON_GRAMMAR_H_

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ullm/base/json.h"
#include "ullm/generate/json_schema/grammar.h"

namespace ullm {

// Ranges of code points, with both ends included.
using CodeSet = std::vector<std::pair<int32_t, int32_t>>;

inline constexpr int32_t kLastCode = 0x10FFFF;

struct Pattern {
  std::string text;
  bool wanted = true;  // Or else a text must not match it.

  auto operator<=>(const Pattern&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Dfa {
  struct State {
    bool accepts = false;
    std::map<size_t, CodeSet> edges = {};  // By the state that they lead to.
  };

  // Accepts the texts of at least `min_length` characters that agree with all the patterns. As in
  // JSON Schema, a pattern may match anywhere. Syntax that it cannot follow is an Error.
  Dfa(const std::vector<Pattern>& patterns, uint32_t min_length, Budget& budget);

  bool Accepts(std::string_view text) const;

  std::vector<State> states;  // In breadth-first order from the start.
};

// Both ends are included.
struct Interval {
  double min = std::numeric_limits<double>::lowest();
  double max = std::numeric_limits<double>::max();

  bool operator==(const Interval&) const = default;
};

class JsonGrammar : public Grammar {
 public:
  struct Member {
    RuleId rule;  // Its name, a colon and its value.
    bool required;
  };

  // Under `python`, single quotes, True, False and None are allowed too.
  explicit JsonGrammar(bool python = false);

  bool python() const { return quotes_.size() > 1; }
  RuleId any() const { return any_; }
  RuleId Literal(const json::Value& value);
  RuleId String(Counts length = {}, const std::vector<Pattern>& patterns = {});
  RuleId Number(Interval interval = {}, int64_t multiple = 0);  // Whole unless `multiple` is 0.

  // These two have commas, but no brackets yet.
  RuleId Items(std::vector<RuleId> leading, RuleId other, Counts counts = {});
  RuleId Members(const std::vector<Member>& members, Counts counts);  // In this order.
  RuleId Enclose(std::string_view brackets, RuleId inside);

 private:
  RuleId Character(const CodeSet& set, char quote);
  RuleId Matches(const Dfa& dfa, uint32_t max_length, char quote);
  RuleId Positive(double min, double max, int64_t multiple);
  RuleId Digits(const std::string& min, const std::string& max, size_t whole, int64_t multiple);
  RuleId Multiples(const std::string& min, const std::string& max, int64_t of, int64_t remainder);
  RuleId AfterComma(RuleId rule) { return Sequence({Text(", "), rule}); }

  std::string_view quotes_;
  std::map<std::tuple<std::vector<Pattern>, uint32_t, uint32_t>, RuleId> strings_;
  std::map<std::pair<CodeSet, char>, RuleId> characters_;
  std::map<std::tuple<std::string, std::string, int64_t, int64_t>, RuleId> multiples_;
  RuleId any_;
};

}  // namespace ullm

#endif  // ULLM_GENERATE_JSON_SCHEMA_JSON_GRAMMAR_H_
