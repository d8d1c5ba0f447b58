#include "ullm/generate/json_schema/grammar.h"

#include <algorithm>
#include <utility>

#include "ullm/base/error.h"

namespace ullm {
namespace {

constexpr size_t kMaxRules = 50'000;
constexpr size_t kMaxAdditions = 1'000'000;  // Equal rules take time too.

uint32_t Saturate(uint64_t size) {
  return static_cast<uint32_t>(std::min<uint64_t>(size, kUnbounded));
}

}  // namespace

RuleId Grammar::Add(Rule rule) {
  const auto [entry, is_new] = ids_.try_emplace(rule, static_cast<RuleId>(rules_.size()));
  if (is_new) rules_.push_back(std::move(rule));
  if (rules_.size() > kMaxRules || ++additions_ > kMaxAdditions) {
    Fail(Fault::kUnsupported, "the schema is too large to enforce");
  }
  return entry->second;
}

RuleId Grammar::Sequence(std::vector<RuleId> parts) {
  return parts.size() == 1 ? parts[0] : Add({Rule::Kind::kSequence, 0, 0, std::move(parts)});
}

RuleId Grammar::Choice(std::vector<RuleId> parts) {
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

RuleId Grammar::Text(std::string_view text) { return Sequence(EachByte(text)); }

RuleId Grammar::OneOf(std::string_view bytes) { return Choice(EachByte(bytes)); }

RuleId Grammar::Declare() {
  rules_.push_back({Rule::Kind::kChoice});
  return static_cast<RuleId>(rules_.size() - 1);
}

void Grammar::Finish(RuleId root) {
  root_ = root;
  ids_.clear();
  shortest_.assign(rules_.size(), kUnbounded);
  shortest_part_.resize(rules_.size());
  // Parts come before the rules that use them, so only declared rules need more than one pass.
  for (bool changed = true; std::exchange(changed, false);) {
    for (RuleId id = 0; id < std::ssize(rules_); ++id) changed |= Shorten(id);
  }
}

bool Grammar::Shorten(RuleId id) {
  const Rule& rule = rules_[id];
  const uint32_t before = shortest_[id];
  if (rule.kind == Rule::Kind::kChoice) {
    for (const RuleId part : rule.parts) {
      if (shortest_[part] >= shortest_[id]) continue;
      shortest_[id] = shortest_[part];
      shortest_part_[id] = part;
    }
  } else {
    shortest_[id] = Shortest(id);
  }
  return shortest_[id] < before;
}

uint32_t Grammar::Shortest(RuleId id, uint32_t done) const {
  const Rule& rule = rules_[id];
  uint64_t size = 0;
  switch (rule.kind) {
    case Rule::Kind::kByte:
      return 1;
    case Rule::Kind::kChoice:
      return shortest_[id];
    case Rule::Kind::kSequence:
      for (size_t i = done; i < rule.parts.size(); ++i) size += shortest_[rule.parts[i]];
      break;
    case Rule::Kind::kRepeat:
      if (done < rule.min) size = uint64_t{rule.min - done} * shortest_[rule.parts[0]];
      break;
  }
  return Saturate(size);
}

void Grammar::AppendShortest(RuleId id, uint32_t done, std::string& text) const {
  std::vector<RuleId> stack = {id};
  for (; !stack.empty(); done = 0) {
    id = stack.back();
    stack.pop_back();
    const Rule& rule = rules_[id];
    switch (rule.kind) {
      case Rule::Kind::kByte:
        text += static_cast<char>(rule.min);
        break;
      case Rule::Kind::kChoice:
        stack.push_back(shortest_part_[id]);
        break;
      case Rule::Kind::kSequence:
        stack.insert(stack.end(), rule.parts.rbegin(), rule.parts.rend() - done);
        break;
      case Rule::Kind::kRepeat:
        if (done < rule.min) stack.insert(stack.end(), rule.min - done, rule.parts[0]);
        break;
    }
  }
}

}  // namespace ullm
