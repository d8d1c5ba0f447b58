#include "ullm/text/token_matcher.h"

#include <algorithm>
#include <span>
#include <utility>

namespace ullm {

TokenMatcher::TokenMatcher(std::vector<Entry> entries) : entries_(std::move(entries)) {
  std::ranges::sort(entries_, {}, &Entry::text);
  for (const Entry& entry : entries_) first_bytes_.set(static_cast<uint8_t>(entry.text.front()));
}

void TokenMatcher::Insert(const Entry& entry) {
  if (entry.text.empty() || Contains(entry.text)) return;
  entries_.insert(std::ranges::lower_bound(entries_, entry.text, {}, &Entry::text), entry);
  first_bytes_.set(static_cast<uint8_t>(entry.text.front()));
}

bool TokenMatcher::Contains(std::string_view text) const {
  return std::ranges::binary_search(entries_, text, {}, &Entry::text);
}

Match TokenMatcher::Find(std::string_view text, size_t from,
                         const std::function<bool(const Match&)>& allowed) const {
  Match longest{text.size(), text.size(), kNoToken};
  for (size_t begin = from; begin < text.size() && longest.token == kNoToken; ++begin) {
    if (!first_bytes_[static_cast<uint8_t>(text[begin])]) continue;
    // The sorted list serves as a trie: each byte narrows it, and an entry that ends there is
    // first.
    std::span<const Entry> candidates = entries_;
    for (size_t i = 0; begin + i < text.size() && !candidates.empty(); ++i) {
      const auto byte = [i](const Entry& entry) { return static_cast<uint8_t>(entry.text[i]); };
      const auto next = static_cast<uint8_t>(text[begin + i]);
      candidates = {std::ranges::lower_bound(candidates, next, {}, byte),
                    std::ranges::upper_bound(candidates, next, {}, byte)};
      if (candidates.empty() || candidates.front().text.size() != i + 1) continue;
      const Match match{begin, begin + i + 1, candidates.front().token};
      if (allowed(match)) longest = match;
      candidates = candidates.subspan(1);
    }
  }
  return longest;
}

}  // namespace ullm
