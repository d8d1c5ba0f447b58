// Compiles the regular expressions of JSON Schema to a DFA over code points.

#ifndef ULLM_GENERATE_JSON_SCHEMA_PATTERN_H_
#define ULLM_GENERATE_JSON_SCHEMA_PATTERN_H_

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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

}  // namespace ullm

#endif  // ULLM_GENERATE_JSON_SCHEMA_PATTERN_H_
