// A context-free grammar over bytes.

#ifndef ULLM_GENERATE_JSON_SCHEMA_GRAMMAR_H_
#define ULLM_GENERATE_JSON_SCHEMA_GRAMMAR_H_

#include <compare>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ullm {

// Signed, because on big-endian targets GCC 12's library orders vectors of unsigned integers by
// only some of their bytes, and such vectors are keys of maps here.
using RuleId = int32_t;

inline constexpr uint32_t kUnbounded = std::numeric_limits<uint32_t>::max();

struct Rule {
  enum class Kind : uint8_t {
    kByte,      // One byte from `min` to `max`.
    kSequence,  // Each of `parts` in turn.
    kChoice,    // One of `parts`. With no parts it matches nothing.
    kRepeat,    // parts[0], from `min` to `max` times. It must not match the empty text.
  };

  Kind kind;
  uint32_t min = 0;
  uint32_t max = 0;
  std::vector<RuleId> parts = {};

  auto operator<=>(const Rule&) const = default;  // NOLINT(modernize-use-nullptr)
};

class Grammar {
 public:
  // Equal rules get the same id. Too many rules are an Error.
  RuleId Byte(uint8_t min, uint8_t max) { return Add({Rule::Kind::kByte, min, max}); }
  RuleId Sequence(std::vector<RuleId> parts);
  RuleId Choice(std::vector<RuleId> parts);
  RuleId Repeat(RuleId part, uint32_t min, uint32_t max);
  RuleId Optional(RuleId part) { return Repeat(part, 0, 1); }
  RuleId Text(std::string_view text);
  RuleId OneOf(std::string_view bytes);

  // A rule that can be used before it is defined, for recursion.
  RuleId Declare();
  void Define(RuleId declared, RuleId meaning) { rules_[declared].parts = {meaning}; }

  // Ends the building, and finds each rule's shortest text.
  void Finish(RuleId root);

  RuleId root() const { return root_; }
  const Rule& operator[](RuleId id) const { return rules_[id]; }

  // The size of the shortest text that is left of a sequence or a repeat after `done` parts, or of
  // any rule after none. kUnbounded if there is no such text.
  uint32_t Shortest(RuleId id, uint32_t done = 0) const;

  // Appends that text, which must exist.
  void AppendShortest(RuleId id, uint32_t done, std::string& text) const;

 private:
  RuleId Add(Rule rule);
  std::vector<RuleId> EachByte(std::string_view bytes);
  bool Shorten(RuleId id);

  std::vector<Rule> rules_;
  std::map<Rule, RuleId> ids_;
  size_t additions_ = 0;
  RuleId root_ = 0;
  std::vector<uint32_t> shortest_;
  std::vector<RuleId> shortest_part_;  // Of a choice.
};

}  // namespace ullm

#endif  // ULLM_GENERATE_JSON_SCHEMA_GRAMMAR_H_
