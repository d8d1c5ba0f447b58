// A context-free grammar over bytes, and the automaton that matches it.

#ifndef ULLM_GENERATE_JSON_SCHEMA_GRAMMAR_H_
#define ULLM_GENERATE_JSON_SCHEMA_GRAMMAR_H_

#include <compare>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace ullm {

// Signed, because on big-endian targets GCC 12's library orders vectors of unsigned integers by
// only some of their bytes, and such vectors are keys of maps here.
using RuleId = int32_t;

inline constexpr uint32_t kUnbounded = std::numeric_limits<uint32_t>::max();

struct Counts {
  uint32_t min = 0;
  uint32_t max = kUnbounded;

  bool Contains(size_t count) const { return min <= count && count <= max; }
};

// Bounds the time and the memory that compiling takes. A step is about a byte, or a comparison.
class Budget {
 public:
  void Spend(uint64_t steps);  // Too many are an Error.

 private:
  uint64_t spent_ = 0;
};

struct Rule {
  enum class Kind : uint8_t {
    kByte,      // One byte from `min` to `max`.
    kSequence,  // Each of `parts` in turn.
    kChoice,    // One of `parts`. With no parts it matches nothing.
    kRepeat,    // parts[0], from `min` to `max` times. It must not match the empty text.
    // A state of a DFA that may take `max` steps in all, and needs `min` more to accept. `parts`
    // are pairs of a step and the state that it leads to, the first of them on the shortest way.
    kState,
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
  RuleId Text(std::string_view text) { return Sequence(EachByte(text)); }
  RuleId OneOf(std::string_view bytes) { return Choice(EachByte(bytes)); }

  // A rule that can be used before it is defined, for recursion.
  RuleId Declare();
  void Define(RuleId declared, RuleId meaning) { rules_[declared].parts = {meaning}; }
  void Define(RuleId declared, Rule rule) { rules_[declared] = std::move(rule); }

  // Copies a finished grammar, and returns its root.
  RuleId Include(const Grammar& other);

  // Ends the building, and finds each rule's shortest text.
  void Finish(RuleId root);

  Budget& budget() { return budget_; }
  RuleId root() const { return root_; }
  const Rule& operator[](RuleId id) const { return rules_[id]; }

  // The size of the shortest text that is left of a rule after `done` parts or steps.
  // kUnbounded if there is no such text.
  uint32_t Shortest(RuleId id, uint32_t done = 0) const;

  // Appends that text, which must exist.
  void AppendShortest(RuleId id, uint32_t done, std::string& text) const;

 private:
  RuleId Add(Rule rule);
  std::vector<RuleId> EachByte(std::string_view bytes);

  std::vector<Rule> rules_;
  std::map<Rule, RuleId> ids_;
  Budget budget_;
  RuleId root_ = 0;
  std::vector<uint32_t> shortest_;
  std::vector<RuleId> shortest_part_;  // Of a choice.
};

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
  uint32_t ClosingSize(State state) const { return frames_[states_[state].stack].closing_size; }

  // Once the cache is large, forgets every state but this one. Returns its new number.
  State Trim(State state);

 private:
  using Stack = int32_t;  // The index of its top frame. Signed, as RuleId is.
  static constexpr Stack kEmpty = 0;
  static constexpr State kUnknown = kUnbounded;
  static constexpr size_t kBytes = 256;
  static constexpr RuleId kEither = -1;

  // What is left to match: `rule` after `done` of its parts, then `below`. Under kEither it is
  // either the stack `done` or `below`, so one Stack can stand for a set of them.
  struct Frame {
    RuleId rule;
    uint32_t done;
    Stack below;
    uint32_t closing_size = 0;
    State state = kDead;    // The one that it is the stack of, if any.
    State seen_by = kDead;  // The last one that expanded it.
  };

  struct Edge {
    uint32_t min;
    uint32_t max;
    Stack next;
  };

  struct StateData {
    Stack stack;
    std::vector<Edge> edges;
  };

  Stack Push(RuleId rule, uint32_t done, Stack below);
  Stack Either(std::vector<Stack> stacks);
  std::vector<Edge> EdgesFrom(State state, Stack start);
  State StateOf(Stack stack);
  State AddTransition(State state, uint8_t byte);
  void Grow(size_t entries);

  const Grammar* grammar_;
  std::vector<Frame> frames_;
  std::map<std::tuple<RuleId, uint32_t, Stack>, Stack> frame_ids_;
  std::vector<StateData> states_;
  std::vector<State> transitions_;
  size_t entries_ = 0;  // A measure of the cache's size.
};

}  // namespace ullm

#endif  // ULLM_GENERATE_JSON_SCHEMA_GRAMMAR_H_
