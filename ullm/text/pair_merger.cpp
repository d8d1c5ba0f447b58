#include "ullm/text/pair_merger.h"

#include <utility>

#include "ullm/base/error.h"
#include "ullm/text/utf8.h"

namespace ullm {

const std::vector<std::string_view>& PairMerger::Merge(std::string_view text) {
  if (!std::in_range<int32_t>(text.size())) {
    Fail(Fault::kArgument, "{} is too much text to tokenize at once", FormatBytes(text.size()));
  }
  text_ = text;
  CutIntoCharacters();
  while (!pairs_.empty()) {
    const Pair best = pairs_.top();
    pairs_.pop();
    Join(best);
  }
  parts_.clear();
  for (size_t at = 0; at < text.size(); at += symbols_[at].size) {
    parts_.push_back(text.substr(at, symbols_[at].size));
  }
  return parts_;
}

void PairMerger::CutIntoCharacters() {
  symbols_.assign(text_.size() + 1, {});
  uint32_t previous = 0;
  for (uint32_t at = 0; at < text_.size(); at += symbols_[at].size) {
    symbols_[at] = {FirstCharacter(text_.substr(at)).size, previous};
    if (at != 0) Offer(previous);
    previous = at;
  }
}

void PairMerger::Offer(uint32_t left) {
  const uint32_t left_size = symbols_[left].size;
  const uint32_t right_size = symbols_[left + left_size].size;
  if (right_size == 0) return;
  const auto rank =
      ranker_(text_.substr(left, left_size), text_.substr(left + left_size, right_size));
  if (rank) pairs_.push({*rank, left, left_size + right_size});
}

void PairMerger::Join(const Pair& pair) {
  Symbol& left = symbols_[pair.left];
  Symbol& right = symbols_[pair.left + left.size];
  if (right.size == 0 || left.size + right.size != pair.size) return;
  left.size = pair.size;
  right.size = 0;
  symbols_[pair.left + pair.size].previous = pair.left;
  if (pair.left != 0) Offer(left.previous);
  Offer(pair.left);
}

}  // namespace ullm
