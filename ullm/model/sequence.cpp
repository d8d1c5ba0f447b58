#include "ullm/model/sequence.h"

#include <algorithm>

#include "ullm/model/hash.h"

namespace ullm {
namespace {

template <class T>
void EraseRange(std::vector<T>& items, size_t first, size_t end) {
  const auto at = [&](size_t i) {
    return items.begin() + static_cast<ptrdiff_t>(std::min(i, items.size()));
  };
  items.erase(at(first), at(end));
}

}  // namespace

Sequence::Sequence(const Checkpoint& checkpoint, const SessionPlan& plan)
    : checkpoint_(&checkpoint), plan_(plan), cache_(checkpoint, plan.context, plan.kv) {}

size_t Sequence::exact_tokens() const {
  size_t count = 0;
  while (count < origins_.size() && origins_[count].position == count) ++count;
  return count;
}

void Sequence::CheckFits(std::span<const Token> tokens) const {
  if (tokens.size() > plan_.context - tokens_.size()) {
    Fail(Fault::kContextFull, "{} tokens do not fit in a context of {}",
         tokens_.size() + tokens.size(), plan_.context);
  }
  const size_t vocab = checkpoint_->shape.vocab;
  for (const Token token : tokens) {
    if (token < 0 || static_cast<size_t>(token) >= vocab) {
      Fail(Fault::kArgument, "there is no token {} in a vocabulary of {}", token, vocab);
    }
  }
}

void Sequence::Extend(std::span<const Token> tokens) {
  cache_.Reserve(tokens_.size(), tokens.size());
  uint64_t context = 0;
  for (const TokenOrigin& origin : origins_) context += origin.id;
  for (const Token token : tokens) {
    const uint32_t position = origins_.empty() ? 0 : origins_.back().position + 1;
    const uint64_t id = Hash(uint64_t{position} << 32 | static_cast<uint32_t>(token), context);
    origins_.push_back({position, id});
    tokens_.push_back(token);
    context += id;
  }
}

void Sequence::Truncate(size_t count) {
  if (count >= tokens_.size()) return;
  if (count == 0 || !cache_.CoversWindow(cache_.window_start(), count)) {
    count = 0;
    cache_.Reset();
  }
  tokens_.resize(count);
  origins_.resize(count);
  if (count > original_rows_.size()) return;
  original_rows_.resize(count);
  RotateEarlierKeys();
}

void Sequence::Discard(size_t first, size_t count) {
  const size_t size = tokens_.size();
  if (first >= size || count >= size - first) return Truncate(first);
  if (count == 0) return;
  cache_.Erase(size, first, count);
  EraseRange(tokens_, first, first + count);
  EraseRange(origins_, first, first + count);
  EraseRange(original_rows_, first, first + count);
  // One token less, as a caller takes the last one back to get its logits.
  if (!cache_.CoversWindow(cache_.window_start(), tokens_.size() - 1)) return Truncate(0);
  while (original_rows_.size() < first) {
    original_rows_.push_back(cache_.ExportRows(original_rows_.size()));
  }
  RotateEarlierKeys();
}

size_t Sequence::GapAfter(size_t index) const {
  return origins_.back().position - origins_[index].position - (origins_.size() - 1 - index);
}

void Sequence::RotateEarlierKeys() {
  if (original_rows_.empty()) return;
  cache_.ImportRows(std::vector<Bytes>(original_rows_.begin(), original_rows_.end()));
  RopeTable rope(*checkpoint_, 1);
  for (size_t i = 0; i < original_rows_.size(); ++i) {
    if (GapAfter(i) == 0) continue;
    if (i == 0 || GapAfter(i) != GapAfter(i - 1)) rope.SetPosition(0, GapAfter(i));
    cache_.RotateKeys(*plan_.kernels, rope, i);
  }
  while (!original_rows_.empty() && GapAfter(original_rows_.size() - 1) == 0) {
    original_rows_.pop_back();
  }
}

std::vector<std::byte> Sequence::ExportRows(size_t index) const {
  return index < original_rows_.size() ? original_rows_[index] : cache_.ExportRows(index);
}

void Sequence::Restore(std::span<const SavedToken> saved) {
  const size_t whole = KvCache::RowBytes(*checkpoint_, plan_.kv, true);
  size_t count = 0;
  size_t window_start = 0;
  for (size_t size = 1, start = 0; size <= std::min(saved.size(), plan_.context); ++size) {
    if (saved[size - 1].rows.size() < whole) start = size;
    if (!cache_.CoversWindow(start, size - 1)) continue;
    count = size;
    window_start = start;
  }

  Truncate(0);
  cache_.Reset(window_start, count);
  std::vector<Bytes> rows;
  for (const SavedToken& token : saved.first(count)) {
    rows.push_back(token.rows);
    tokens_.push_back(token.token);
    origins_.push_back(token.origin);
  }
  cache_.ImportRows(rows);
  for (size_t i = 0; i < count && GapAfter(i) > 0; ++i) {
    original_rows_.emplace_back(saved[i].rows.begin(), saved[i].rows.end());
  }
  RotateEarlierKeys();
}

void Sequence::CopyPrefix(const Sequence& from, size_t count) {
  std::vector<std::vector<std::byte>> rows(std::min(count, from.tokens_.size()));
  std::vector<SavedToken> saved;
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i] = from.ExportRows(i);
    saved.push_back({from.tokens_[i], from.origins_[i], rows[i]});
  }
  Restore(saved);
}

}  // namespace ullm
