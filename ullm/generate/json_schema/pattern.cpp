// Regular expressions as a Dfa.
#include <algorithm>
#include <charconv>
#include <optional>
#include <set>

#include "ullm/base/error.h"
#include "ullm/base/utf8.h"
#include "ullm/generate/json_schema/json_grammar.h"

namespace ullm {
namespace {

constexpr int kMaxGroupDepth = 64;
constexpr size_t kMaxNodes = 50'000;
constexpr size_t kNodeSteps = 128;  // What a node or a state takes from the budget.
constexpr size_t kVisitSteps = 32;

bool Contains(const CodeSet& set, int32_t code) {
  return std::ranges::any_of(set, [&](auto r) { return r.first <= code && code <= r.second; });
}

CodeSet Complement(CodeSet set) {
  std::ranges::sort(set);
  CodeSet others;
  int32_t next = 0;
  for (const auto& [first, last] : set) {
    if (next < first) others.emplace_back(next, first - 1);
    next = std::max(next, last + 1);
  }
  if (next <= kLastCode) others.emplace_back(next, kLastCode);
  return others;
}

// Thompson's construction. Each parsing function continues from a node and returns its last one.
class Nfa {
 public:
  using Nodes = std::vector<int>;

  enum Kind : uint8_t { kFree, kCharacter, kAtStart, kAtEnd };

  struct Node {
    Kind kind;  // What it takes to go on to `next`.
    CodeSet set;
    Nodes next = {};
  };

  Nfa(const std::vector<Pattern>& patterns, Budget& budget) : budget_(budget) {
    const int start = New();
    for (const Pattern& pattern : patterns) {
      rest_ = text_ = pattern.text;
      Test& test = tests_.emplace_back(Test{pattern.wanted});
      // A lookahead at the start is one more pattern for the same text.
      const bool looks = (rest_.starts_with("^(?=") || rest_.starts_with("^(?!")) && Take("^");
      for (bool is_so = false; looks && ((is_so = Take("(?=")) || Take("(?!"));) {
        negated_ = is_so != pattern.wanted;
        test.ends.emplace_back(End(Group(start)), is_so);
      }
      negated_ = !pattern.wanted;
      const int end = looks ? Terms(start) : Alternatives(Anything(start));
      test.ends.emplace_back(End(end), true);
      if (!rest_.empty()) Refuse();
    }
  }

  const Node& operator[](int node) const { return nodes_[node]; }

  // The nodes that take a character, of those that `pending` lead to without one.
  Nodes Closure(Nodes pending, bool at_start, bool at_end) {
    std::set<int> seen;
    while (!pending.empty()) {
      const int id = pending.back();
      pending.pop_back();
      budget_.Spend(kVisitSteps);
      const Node& node = nodes_[id];
      const bool passes = node.kind == kFree || (node.kind == kAtStart && at_start) ||
                          (node.kind == kAtEnd && at_end);
      if (seen.insert(id).second && passes) {
        pending.insert(pending.end(), node.next.begin(), node.next.end());
      }
    }
    // Once a pattern has matched for good, its other nodes no longer matter.
    for (size_t i = 1; i < ends_.size(); ++i) {
      if (seen.contains(ends_[i])) seen.erase(seen.upper_bound(ends_[i - 1]), seen.find(ends_[i]));
    }
    std::erase_if(seen, [&](int id) { return nodes_[id].kind != kCharacter; });
    return {seen.begin(), seen.end()};
  }

  bool Accepts(const Nodes& nodes) const {
    const auto holds = [&](auto end) {
      return std::ranges::binary_search(nodes, end.first) == end.second;
    };
    return std::ranges::all_of(
        tests_, [&](const Test& t) { return std::ranges::all_of(t.ends, holds) == t.wanted; });
  }

 private:
  struct Test {
    bool wanted;
    std::vector<std::pair<int, bool>> ends = {};  // Nodes, and whether a match reaches each.
  };

  [[noreturn]] void Refuse() const {
    Fail(Fault::kUnsupported, "the pattern {} cannot be enforced, at {}", Quote(text_),
         rest_.empty() ? "its end" : Quote(rest_));
  }

  bool Take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  std::optional<uint32_t> TakeNumber(int base, size_t most_digits) {
    uint32_t number = 0;
    const char* const last = rest_.data() + std::min(most_digits, rest_.size());
    const auto [end, error] = std::from_chars(rest_.data(), last, number, base);
    if (error != std::errc()) return std::nullopt;
    rest_.remove_prefix(end - rest_.data());
    return number;
  }

  int New(Kind kind = kFree, CodeSet set = {}) {
    budget_.Spend(kNodeSteps + kVisitSteps * set.size());
    nodes_.push_back({kind, std::move(set)});
    return static_cast<int>(nodes_.size() - 1);
  }

  int Link(int from, int to) { return nodes_[from].next.emplace_back(to); }

  int Anything(int from) {
    const int loop = Link(from, New());
    return Link(Link(loop, New(kCharacter, {{0, kLastCode}})), loop);
  }

  // The node that stays reached once a text has reached `from`. It is the last of its pattern.
  int End(int from) { return ends_.emplace_back(Anything(from) + 1); }

  int Alternatives(int from) {
    const int end = New();
    do {
      Link(Terms(from), end);
    } while (Take("|"));
    return end;
  }

  int Group(int from) {
    if (++depth_ > kMaxGroupDepth) Refuse();
    const int end = Alternatives(from);
    if (!Take(")")) Refuse();
    --depth_;
    return end;
  }

  // A counted atom is parsed again for each copy.
  int Terms(int from) {
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') {
      const std::string_view atom = rest_;
      int first = New();
      int last = Atom(first);
      const Counts counts = Quantifier();
      const std::string_view after = rest_;
      const int end = New();
      if (counts.max > 0) Link(from, first);
      if (counts.min == 0) Link(from, end);
      const uint32_t copies = counts.max == kUnbounded ? counts.min : counts.max;
      if (first + uint64_t{copies} * (end - first) > kMaxNodes) Refuse();
      for (uint32_t count = 1; count < copies; ++count) {
        if (count >= counts.min) Link(last, end);
        budget_.Spend((rest_ = atom).size() - after.size());
        last = Atom(first = Link(last, New()));
      }
      if (counts.max == kUnbounded) Link(last, first);
      from = Link(last, end);
      rest_ = after;
    }
    return from;
  }

  Counts Quantifier() {
    constexpr size_t kDigits = 9;
    Counts counts;
    if (Take("+")) {
      counts.min = 1;
    } else if (Take("?")) {
      counts.max = 1;
    } else if (rest_.starts_with('{') && rest_.find_first_of(",0123456789") == 1 && Take("{")) {
      counts.min = counts.max = TakeNumber(10, kDigits).value_or(kUnbounded);
      if (Take(",")) counts.max = TakeNumber(10, kDigits).value_or(kUnbounded);
      if (counts.min == kUnbounded || counts.min > counts.max || !Take("}")) Refuse();
    } else if (!Take("*")) {
      return {1, 1};
    }
    Take("?");  // A lazy quantifier matches the same texts.
    return counts;
  }

  int Atom(int from) {
    if (Take("^")) return Link(from, New(kAtStart));
    if (Take("$")) return Link(from, New(kAtEnd));
    if (rest_.starts_with("(?<=") || rest_.starts_with("(?<!")) Refuse();
    if (Take("(?<") || Take("(?P<")) {
      rest_.remove_prefix(rest_.find('>') + 1);
      return Group(from);
    }
    if (Take("(?:") || Take("(")) return Group(from);
    if (rest_.find_first_of("*+?") == 0) Refuse();
    if (Take("[")) return Link(from, New(kCharacter, Class()));
    if (!Take(".")) return Link(from, New(kCharacter, Character(negated_)));
    return Link(from, New(kCharacter, Complement({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}})));
  }

  CodeSet Class() {
    const bool inverts = Take("^");
    CodeSet set;
    do {
      if (rest_.starts_with(']') || rest_.starts_with("[:")) Refuse();  // Dialects differ on these.
      CodeSet part = Character(negated_ != inverts);
      if (part.size() == 1 && part[0].first == part[0].second && !rest_.starts_with("-]") &&
          Take("-")) {
        const CodeSet last = Character(false);
        if (last.size() != 1 || last[0].first != last[0].second || last < part) Refuse();
        part[0].second = last[0].first;
      }
      set.insert(set.end(), part.begin(), part.end());
    } while (!Take("]"));
    return inverts ? Complement(set) : set;
  }

  // One character, or an escape. Dialects differ on \d, \w and \s beyond ASCII, so each stands for
  // the least that it may mean, or if it `is_barred` for the most. A text then suits them all.
  CodeSet Character(bool is_barred) {
    constexpr std::string_view kControls = "tnvfr";
    const bool is_escape = Take("\\");
    if (rest_.empty()) Refuse();
    const auto [letter, size, state] = FirstCharacter(rest_);
    const auto code = static_cast<int32_t>(letter);
    const bool is_special = is_escape && Contains({{'0', '9'}, {'A', 'Z'}, {'a', 'z'}}, code);
    if (is_special && rest_.find_first_of("dDwWsStnvfrxu") != 0) Refuse();
    rest_.remove_prefix(size);
    if (!is_special) return {{code, code}};
    if (const size_t at = kControls.find(static_cast<char>(code)); at != kControls.npos) {
      return {{'\t' + at, '\t' + at}};
    }
    if (code == 'x' || code == 'u') {
      const auto number = TakeNumber(16, code == 'x' ? 2 : 4);
      if (!number) Refuse();
      return {{*number, *number}};
    }
    const bool inverts = code < 'a';
    const bool is_wide = is_barred != inverts;
    CodeSet set = {{'0', '9'}};
    if (code == 'w' || code == 'W') set.insert(set.end(), {{'A', 'Z'}, {'_', '_'}, {'a', 'z'}});
    if (code != 's' && code != 'S') {
      if (is_wide) set.emplace_back(0x80, kLastCode);
    } else if (is_wide) {
      set = {{0, ' '},         {0x85, 0xA0},     {0x1680, 0x1680}, {0x2000, 0x200A},
             {0x2028, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
    } else {
      set = {{'\t', '\r'}, {' ', ' '}};
    }
    return inverts ? Complement(set) : set;
  }

  Budget& budget_;
  std::vector<Node> nodes_;
  Nodes ends_ = {0};
  std::vector<Test> tests_;
  std::string_view text_;
  std::string_view rest_;
  bool negated_ = false;  // Whether a match of what is being parsed rules a text out.
  int depth_ = 0;
};

}  // namespace

// The subset construction, with the length as part of a state until it reaches `min_length`.
Dfa::Dfa(const std::vector<Pattern>& patterns, uint32_t min_length, Budget& budget) {
  Nfa nfa(patterns, budget);
  using Key = std::tuple<Nfa::Nodes, uint32_t, bool>;
  std::map<Key, size_t> ids;
  std::vector<const Key*> keys;
  const auto state_of = [&](const Nfa::Nodes& from, uint32_t length) {
    const bool accepts = length >= min_length && nfa.Accepts(nfa.Closure(from, length == 0, true));
    const auto [entry, is_new] = ids.try_emplace(
        {nfa.Closure(from, length == 0, false), std::min(length, min_length), accepts}, ids.size());
    if (is_new) keys.push_back(&entry->first);
    return entry->second;
  };
  for (state_of({0}, 0); states.size() < keys.size();) {
    const auto& [nodes, length, accepts] = *keys[states.size()];
    std::set<int32_t> ends = {kLastCode};  // Of the ranges whose characters lead alike.
    size_t ranges = 0;
    for (const int node : nodes) {
      for (const auto& [first, last] : nfa[node].set) ends.insert({std::max(first - 1, 0), last});
      ranges += nfa[node].set.size();
    }
    budget.Spend(kNodeSteps + uint64_t{kVisitSteps + ends.size()} * ranges);
    State state = {accepts};
    int32_t first = 0;
    for (const int32_t last : ends) {
      Nfa::Nodes next;
      for (const int node : nodes) {
        if (!Contains(nfa[node].set, last)) continue;
        next.insert(next.end(), nfa[node].next.begin(), nfa[node].next.end());
      }
      state.edges[state_of(next, length + 1)].emplace_back(std::exchange(first, last + 1), last);
    }
    states.push_back(std::move(state));
  }
}

bool Dfa::Accepts(std::string_view text) const {
  size_t state = 0;
  for (; !text.empty(); text.remove_prefix(FirstCharacter(text).size)) {
    const auto code = static_cast<int32_t>(FirstCharacter(text).code);
    const auto takes = [&](const auto& edge) { return Contains(edge.second, code); };
    state = std::ranges::find_if(states[state].edges, takes)->first;
  }
  return states[state].accepts;
}

}  // namespace ullm
