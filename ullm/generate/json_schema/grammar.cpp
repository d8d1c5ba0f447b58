#include "ullm/generate/json_schema/grammar.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "ullm/base/error.h"

namespace ullm {
namespace {

constexpr size_t kMaxParts = 1000;  // Of a choice.
constexpr uint64_t kMaxSteps = 40'000'000;
constexpr size_t kRuleSteps = 200;
constexpr size_t kLookUpSteps = 30;

// An entry of an automaton's cache is a frame or an edge, about 64 bytes at most.
constexpr size_t kEntriesPerState = 16;
constexpr size_t kTrimEntries = size_t{1} << 15;
constexpr size_t kMaxEntries = size_t{1} << 18;

uint32_t Saturate(uint64_t size) {
  return static_cast<uint32_t>(std::min<uint64_t>(size, kUnbounded));
}

}  // namespace

void Budget::Spend(uint64_t steps) {
  spent_ += steps;
  if (spent_ > kMaxSteps) Fail(Fault::kUnsupported, "the schema is too large to enforce");
}

RuleId Grammar::Add(Rule rule) {
  const auto [entry, is_new] = ids_.try_emplace(rule, static_cast<RuleId>(rules_.size()));
  budget_.Spend(is_new ? kRuleSteps : kLookUpSteps);
  if (is_new) rules_.push_back(std::move(rule));
  return entry->second;
}

RuleId Grammar::Sequence(std::vector<RuleId> parts) {
  return parts.size() == 1 ? parts[0] : Add({Rule::Kind::kSequence, 0, 0, std::move(parts)});
}

RuleId Grammar::Choice(std::vector<RuleId> parts) {
  if (parts.size() > kMaxParts) Fail(Fault::kUnsupported, "a list has over {} entries", kMaxParts);
  return parts.size() == 1 ? parts[0] : Add({Rule::Kind::kChoice, 0, 0, std::move(parts)});
}

RuleId Grammar::Repeat(RuleId part, uint32_t min, uint32_t max) {
  return min > max ? Choice({}) : Add({Rule::Kind::kRepeat, min, max, {part}});
}

std::vector<RuleId> Grammar::EachByte(std::string_view bytes) {
  std::vector<RuleId> parts;
  for (const char byte : bytes) parts.push_back(Byte(byte, byte));
  return parts;
}

RuleId Grammar::Declare() {
  budget_.Spend(kRuleSteps);
  rules_.push_back({Rule::Kind::kChoice});
  return static_cast<RuleId>(rules_.size() - 1);
}

RuleId Grammar::Include(const Grammar& other) {
  budget_.Spend(uint64_t{kLookUpSteps} * other.rules_.size());
  const auto offset = static_cast<RuleId>(rules_.size());
  for (const Rule& rule : other.rules_) {
    for (RuleId& part : rules_.emplace_back(rule).parts) part += offset;
  }
  return other.root_ + offset;
}

void Grammar::Finish(RuleId root) {
  root_ = root;
  ids_.clear();
  shortest_.assign(rules_.size(), kUnbounded);
  shortest_part_.resize(rules_.size());
  // Parts come before the rules that use them, so only declared rules need more than one pass.
  for (bool changed = true; std::exchange(changed, false); budget_.Spend(rules_.size())) {
    for (RuleId id = 0; id < std::ssize(rules_); ++id) {
      const uint32_t before = std::exchange(shortest_[id], Shortest(id));
      for (const RuleId part : rules_[id].parts) {
        if (rules_[id].kind != Rule::Kind::kChoice || shortest_[part] >= shortest_[id]) continue;
        shortest_[id] = shortest_[part];
        shortest_part_[id] = part;
      }
      changed |= shortest_[id] < before;
    }
  }
}

uint32_t Grammar::Shortest(RuleId id, uint32_t done) const {
  const Rule& rule = rules_[id];
  if (rule.kind == Rule::Kind::kByte) return 1;
  if (rule.kind == Rule::Kind::kChoice) return shortest_[id];
  if (rule.kind == Rule::Kind::kRepeat) {
    return done < rule.min ? Saturate(uint64_t{rule.min - done} * shortest_[rule.parts[0]]) : 0;
  }
  if (rule.kind == Rule::Kind::kState) {
    if (uint64_t{done} + rule.min > rule.max) return kUnbounded;
    if (rule.min == 0) return 0;
    return Saturate(uint64_t{shortest_[rule.parts[0]]} + shortest_[rule.parts[1]]);
  }
  uint64_t size = 0;
  for (size_t i = done; i < rule.parts.size(); ++i) size += shortest_[rule.parts[i]];
  return Saturate(size);
}

void Grammar::AppendShortest(RuleId id, uint32_t done, std::string& text) const {
  std::vector<RuleId> stack = {id};
  for (; !stack.empty(); done = 0) {
    id = stack.back();
    stack.pop_back();
    const Rule& rule = rules_[id];
    if (rule.kind == Rule::Kind::kByte) {
      text += static_cast<char>(rule.min);
    } else if (rule.kind == Rule::Kind::kChoice) {
      stack.push_back(shortest_part_[id]);
    } else if (rule.kind == Rule::Kind::kSequence) {
      stack.insert(stack.end(), rule.parts.rbegin(), rule.parts.rend() - done);
    } else if (rule.kind == Rule::Kind::kState) {
      if (rule.min > 0) stack.insert(stack.end(), {rule.parts[1], rule.parts[0]});
    } else if (done < rule.min) {
      stack.insert(stack.end(), rule.min - done, rule.parts[0]);
    }
  }
}

Automaton::Automaton(const Grammar& grammar)
    : grammar_(&grammar), frames_(1), states_(1), transitions_(kBytes, kDead) {
  StateOf(Push(grammar.root(), 0, kEmpty));
}

void Automaton::Grow(size_t entries) {
  entries_ += entries;
  if (entries_ > kMaxEntries) {
    Fail(Fault::kUnsupported, "the schema has too many alternatives that begin alike");
  }
}

Automaton::Stack Automaton::Push(RuleId rule, uint32_t done, Stack below) {
  const auto [entry, is_new] = frame_ids_.try_emplace({rule, done, below}, frames_.size());
  if (!is_new) return entry->second;
  const uint64_t rest = frames_[below].closing_size;
  const uint64_t closing = rule == kEither ? std::min<uint64_t>(frames_[done].closing_size, rest)
                                           : grammar_->Shortest(rule, done) + rest;
  frames_.push_back({rule, done, below, Saturate(closing)});
  Grow(1);
  return entry->second;
}

// Equal sets give the same stack.
Automaton::Stack Automaton::Either(std::vector<Stack> stacks) {
  for (size_t i = 0; i < stacks.size(); ++i) {
    for (; frames_[stacks[i]].rule == kEither; stacks[i] = frames_[stacks[i]].below) {
      stacks.push_back(static_cast<Stack>(frames_[stacks[i]].done));
    }
  }
  std::ranges::sort(stacks);
  Stack set = stacks[0];
  for (size_t i = 1; i < stacks.size(); ++i) {
    if (stacks[i] != stacks[i - 1]) set = Push(kEither, stacks[i], set);
  }
  return set;
}

// Expands the stack until a byte is on top. A choice is expanded last, and once for all the stacks
// that reach it. Otherwise each level of nested choices would multiply the stacks.
std::vector<Automaton::Edge> Automaton::EdgesFrom(State state, Stack start) {
  std::vector<Edge> edges;
  std::vector<Stack> pending = {start};
  std::map<RuleId, std::vector<Stack>, std::greater<>> choices;  // With what follows each.
  while (!pending.empty() || !choices.empty()) {
    if (pending.empty()) {
      auto choice = choices.extract(choices.begin());
      const Stack after = Either(std::move(choice.mapped()));
      for (const RuleId part : (*grammar_)[choice.key()].parts) {
        pending.push_back(Push(part, 0, after));
      }
    }
    const Stack stack = pending.back();
    pending.pop_back();
    const auto [id, done, below, closing_size, its_state, seen_by] = frames_[stack];
    if (stack == kEmpty || closing_size == kUnbounded || seen_by == state) continue;
    frames_[stack].seen_by = state;
    if (id == kEither) {
      pending.insert(pending.end(), {static_cast<Stack>(done), below});
      continue;
    }
    const Rule& rule = (*grammar_)[id];
    switch (rule.kind) {
      case Rule::Kind::kByte:
        edges.push_back({rule.min, rule.max, below});
        break;
      case Rule::Kind::kChoice:
        choices[id].push_back(below);
        break;
      case Rule::Kind::kSequence: {
        const Stack rest = done + 1 < rule.parts.size() ? Push(id, done + 1, below) : below;
        pending.push_back(rule.parts.empty() ? below : Push(rule.parts[done], 0, rest));
        break;
      }
      case Rule::Kind::kState:
        if (rule.min == 0) pending.push_back(below);
        for (size_t i = 0; i < rule.parts.size(); i += 2) {
          const Stack next = Push(rule.parts[i + 1], rule.max == kUnbounded ? 0 : done + 1, below);
          pending.push_back(Push(rule.parts[i], 0, next));
        }
        break;
      case Rule::Kind::kRepeat: {
        if (done >= rule.min) pending.push_back(below);
        if (done == rule.max) break;
        // Counting stops when it no longer matters, so that a free string is one state.
        const uint32_t count = rule.max == kUnbounded ? std::min(done + 1, rule.min) : done + 1;
        pending.push_back(Push(rule.parts[0], 0, Push(id, count, below)));
        break;
      }
    }
  }
  return edges;
}

Automaton::State Automaton::StateOf(Stack stack) {
  if (frames_[stack].state != kDead) return frames_[stack].state;
  const auto state = static_cast<State>(states_.size());
  states_.push_back({stack, EdgesFrom(state, stack)});
  Grow(kEntriesPerState + states_[state].edges.size());

  transitions_.resize(transitions_.size() + kBytes, kDead);
  State* const row = &transitions_[state * kBytes];
  for (const Edge& edge : states_[state].edges) {
    std::fill(row + edge.min, row + edge.max + 1, kUnknown);
  }
  return frames_[stack].state = state;
}

Automaton::State Automaton::AddTransition(State state, uint8_t byte) {
  std::vector<Stack> stacks;
  // The bytes from `first` to `last` take the same edges as this one.
  uint32_t first = 0;
  uint32_t last = kBytes - 1;
  for (const Edge& edge : states_[state].edges) {
    if (byte < edge.min) {
      last = std::min(last, edge.min - 1);
    } else if (byte > edge.max) {
      first = std::max(first, edge.max + 1);
    } else {
      first = std::max(first, edge.min);
      last = std::min(last, edge.max);
      stacks.push_back(edge.next);
    }
  }
  const State next = StateOf(Either(std::move(stacks)));
  State* const row = &transitions_[state * kBytes];
  std::fill(row + first, row + last + 1, next);
  return next;
}

std::optional<char> Automaton::ForcedByte(State state) const {
  const std::vector<Edge>& edges = states_[state].edges;
  if (IsComplete(state)) return std::nullopt;
  const uint32_t byte = edges[0].min;
  const auto differs = [&](const Edge& edge) { return edge.min != byte || edge.max != byte; };
  if (std::ranges::any_of(edges, differs)) return std::nullopt;
  return static_cast<char>(byte);
}

std::string Automaton::Closing(State state) const {
  std::string text;
  for (Stack stack = states_[state].stack; stack != kEmpty;) {
    const Frame& frame = frames_[stack];
    stack = frame.below;
    if (frame.rule != kEither) {
      grammar_->AppendShortest(frame.rule, frame.done, text);
    } else if (frames_[stack].closing_size > frame.closing_size) {
      stack = static_cast<Stack>(frame.done);
    }
  }
  return text;
}

Automaton::State Automaton::Trim(State state) {
  if (entries_ < kTrimEntries) return state;
  const Automaton old = std::exchange(*this, Automaton(*grammar_));

  // A frame's index is higher than those of the frames that it names.
  std::vector<bool> used(old.states_[state].stack + 1);
  used.back() = true;
  for (size_t i = used.size() - 1; i > 0; --i) {
    if (used[i]) used[old.frames_[i].below] = true;
    if (used[i] && old.frames_[i].rule == kEither) used[old.frames_[i].done] = true;
  }
  std::vector<Stack> moved(used.size(), kEmpty);
  for (size_t i = 1; i < used.size(); ++i) {
    const Frame& frame = old.frames_[i];
    const uint32_t done = frame.rule == kEither ? moved[frame.done] : frame.done;
    if (used[i]) moved[i] = Push(frame.rule, done, moved[frame.below]);
  }
  return StateOf(moved.back());
}

}  // namespace ullm
