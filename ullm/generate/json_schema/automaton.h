// Matches a grammar byte by byte.

#ifndef ULLM_GENERATE_JSON_SCHEMA_AUTOMATON_H_
#define ULLM_GENERATE_JSON_SCHEMA_AUTOMATON_H_

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/generate/json_schema/grammar.h"

namespace ullm {

// A lazy DFA. A state is the set of parser stacks that the text so far can lead to. States and
// transitions are built when first needed, and after that a byte costs one table look-up.
// From every state but kDead the text can be completed.
class Automaton {
 public:
  using State = uint32_t;
  static constexpr State kDead = 0;
  static constexpr State kStart = 1;

  // `grammar` must outlive it, and match some text.
  explicit Automaton(const Grammar& grammar);

  State Next(State state, std::string_view bytes) {
    for (const char letter : bytes) {
      const auto byte = static_cast<uint8_t>(letter);
      const State known = transitions_[state * kBytes + byte];
      state = known != kUnknown ? known : AddTransition(state, byte);
      if (state == kDead) break;
    }
    return state;
  }

  bool IsComplete(State state) const { return ClosingSize(state) == 0; }
  bool CanContinue(State state) const { return !states_[state].edges.empty(); }

  // The byte that must come next, if there is just one.
  std::optional<char> ForcedByte(State state) const;

  // The shortest text that completes the match, and its size.
  std::string Closing(State state) const;
  uint32_t ClosingSize(State state) const { return frames_[states_[state].shortest].closing_size; }

  // Once the cache is large, forgets every state but this one. Returns its new number.
  State Trim(State state);

 private:
  using Stack = int32_t;  // The index of its top frame. Signed, as RuleId is.
  static constexpr Stack kEmpty = 0;
  static constexpr State kUnknown = kUnbounded;
  static constexpr size_t kBytes = 256;

  // What is left to match: `rule` after `done` of its parts, then `below`.
  struct Frame {
    RuleId rule;
    uint32_t done;
    Stack below;
    uint32_t closing_size = 0;

    auto operator<=>(const Frame&) const = default;  // NOLINT(modernize-use-nullptr)
  };

  struct Edge {
    uint32_t min;
    uint32_t max;
    Stack next;
  };

  struct StateData {
    std::vector<Stack> stacks;
    std::vector<Edge> edges;
    Stack shortest;
  };

  Stack Push(RuleId rule, uint32_t done, Stack below);
  std::vector<Edge> EdgesFrom(State state, std::vector<Stack> pending);
  State StateOf(std::vector<Stack> stacks);
  State AddTransition(State state, uint8_t byte);
  void Grow(size_t entries);

  const Grammar* grammar_;
  std::vector<Frame> frames_;
  std::vector<State> seen_by_;  // For each frame, the last state that expanded it.
  std::map<Frame, Stack> frame_ids_;
  std::vector<StateData> states_;
  std::map<std::vector<Stack>, State> state_ids_;
  std::vector<State> transitions_;
  size_t entries_ = 0;  // A measure of the cache's size.
};

}  // namespace ullm

#endif  // ULLM_GENERATE_JSON_SCHEMA_AUTOMATON_H_
