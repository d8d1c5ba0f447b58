#include "ullm/generate/json_schema/automaton.h"

#include <algorithm>
#include <utility>

#include "ullm/base/error.h"

namespace ullm {
namespace {

// An entry is a frame or an edge, about 64 bytes at most.
constexpr size_t kEntriesPerState = 16;
constexpr size_t kTrimEntries = size_t{1} << 15;
constexpr size_t kMaxEntries = size_t{1} << 18;

}  // namespace

Automaton::Automaton(const Grammar& grammar) : grammar_(&grammar), frames_(1), seen_by_(1) {
  StateOf({});
  StateOf({Push(grammar.root(), 0, kEmpty)});
}

void Automaton::Grow(size_t entries) {
  entries_ += entries;
  if (entries_ > kMaxEntries) {
    Fail(Fault::kUnsupported, "the schema has too many alternatives that begin alike");
  }
}

Automaton::Stack Automaton::Push(RuleId rule, uint32_t done, Stack below) {
  const uint64_t closing = uint64_t{grammar_->Shortest(rule, done)} + frames_[below].closing_size;
  const Frame frame = {rule, done, below,
                       static_cast<uint32_t>(std::min<uint64_t>(closing, kUnbounded))};
  const auto [entry, is_new] = frame_ids_.try_emplace(frame, static_cast<Stack>(frames_.size()));
  if (is_new) {
    frames_.push_back(frame);
    seen_by_.push_back(kDead);
    Grow(1);
  }
  return entry->second;
}

// Expands each stack until a byte is on top.
std::vector<Automaton::Edge> Automaton::EdgesFrom(State state, std::vector<Stack> pending) {
  std::vector<Edge> edges;
  while (!pending.empty()) {
    const Stack stack = pending.back();
    pending.pop_back();
    const auto [id, done, below, closing_size] = frames_[stack];
    if (stack == kEmpty || closing_size == kUnbounded) continue;
    if (std::exchange(seen_by_[stack], state) == state) continue;

    const Rule& rule = (*grammar_)[id];
    switch (rule.kind) {
      case Rule::Kind::kByte:
        edges.push_back({rule.min, rule.max, below});
        break;
      case Rule::Kind::kChoice:
        for (const RuleId part : rule.parts) pending.push_back(Push(part, 0, below));
        break;
      case Rule::Kind::kSequence: {
        const Stack rest = done + 1 < rule.parts.size() ? Push(id, done + 1, below) : below;
        pending.push_back(rule.parts.empty() ? below : Push(rule.parts[done], 0, rest));
        break;
      }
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

Automaton::State Automaton::StateOf(std::vector<Stack> stacks) {
  std::ranges::sort(stacks);
  stacks.erase(std::unique(stacks.begin(), stacks.end()), stacks.end());
  const auto [entry, is_new] = state_ids_.try_emplace(stacks, static_cast<State>(states_.size()));
  if (!is_new) return entry->second;

  const auto closing_size = [&](Stack stack) { return frames_[stack].closing_size; };
  const Stack shortest = stacks.empty() ? kEmpty : std::ranges::min(stacks, {}, closing_size);
  std::vector<Edge> edges = EdgesFrom(entry->second, stacks);
  Grow(kEntriesPerState + edges.size());

  transitions_.resize(transitions_.size() + kBytes, kDead);
  State* const row = &transitions_[entry->second * kBytes];
  for (const Edge& edge : edges) std::fill(row + edge.min, row + edge.max + 1, kUnknown);
  states_.push_back({std::move(stacks), std::move(edges), shortest});
  return entry->second;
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
  const State next = StateOf(std::move(stacks));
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
  for (Stack stack = states_[state].shortest; stack != kEmpty; stack = frames_[stack].below) {
    grammar_->AppendShortest(frames_[stack].rule, frames_[stack].done, text);
  }
  return text;
}

Automaton::State Automaton::Trim(State state) {
  if (entries_ < kTrimEntries) return state;
  const Automaton old = std::exchange(*this, Automaton(*grammar_));

  // A frame's index is higher than those of the frames below it.
  std::vector<Stack> stacks = old.states_[state].stacks;
  std::vector<bool> used(old.frames_.size());
  for (const Stack stack : stacks) used[stack] = true;
  for (size_t i = used.size() - 1; i > 0; --i) {
    if (used[i]) used[old.frames_[i].below] = true;
  }
  std::vector<Stack> moved(used.size(), kEmpty);
  for (size_t i = 1; i < used.size(); ++i) {
    const Frame& frame = old.frames_[i];
    if (used[i]) moved[i] = Push(frame.rule, frame.done, moved[frame.below]);
  }
  for (Stack& stack : stacks) stack = moved[stack];
  return StateOf(std::move(stacks));
}

}  // namespace ullm
