#ifndef ULLM_TEXT_PAIR_MERGER_H_
#define ULLM_TEXT_PAIR_MERGER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <string_view>
#include <vector>

namespace ullm {

// The core of both kinds of BPE. It cuts text into characters, and then joins neighbours, the pair
// of lowest rank first and the leftmost among equals, in O(n log n) time.
class PairMerger {
 public:
  using Rank = uint32_t;

  // Nothing if the two may not join. `right` begins where `left` ends.
  using Ranker = std::function<std::optional<Rank>(std::string_view left, std::string_view right)>;

  explicit PairMerger(Ranker ranker) : ranker_(std::move(ranker)) {}

  // The parts of `text` that are left when no more can join. Valid until the next call.
  const std::vector<std::string_view>& Merge(std::string_view text);

 private:
  // A symbol is known by the offset of its first byte.
  struct Symbol {
    uint32_t size = 0;  // 0 where no symbol begins.
    uint32_t previous = 0;
  };

  struct Pair {
    Rank rank;
    uint32_t left;
    uint32_t size;  // Symbols only grow, so a pair whose size has changed is out of date.

    bool operator>(const Pair& other) const {
      return rank != other.rank ? rank > other.rank : left > other.left;
    }
  };

  void CutIntoCharacters();
  void Offer(uint32_t left);
  void Join(const Pair& pair);

  Ranker ranker_;
  std::string_view text_;
  std::vector<Symbol> symbols_;  // One for each byte, and an empty one for the end.
  std::priority_queue<Pair, std::vector<Pair>, std::greater<>> pairs_;
  std::vector<std::string_view> parts_;
};

}  // namespace ullm

#endif  // ULLM_TEXT_PAIR_MERGER_H_
