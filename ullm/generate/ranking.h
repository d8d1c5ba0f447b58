#ifndef ULLM_GENERATE_RANKING_H_
#define ULLM_GENERATE_RANKING_H_

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "ullm/text/vocabulary.h"

namespace ullm {

// Tokens from the likeliest down, with the lower id first among equals.
//
// A sampler looks at the first few of thousands, and a G5 pays dearly for each comparison that it
// mispredicts. So tokens are dealt, without comparing, into buckets by the leading bits of their
// probability, and a bucket is sorted only when it is reached.
class Ranking {
 public:
  struct Entry {
    Token token;
    float probability;
  };

  // Ranks `tokens`, which index `probabilities`.
  void Assign(std::span<const float> probabilities, std::span<const uint32_t> tokens);

  size_t size() const { return size_; }

  Entry operator[](size_t rank) {
    while (rank >= sorted_) SortNextBucket();
    const uint64_t key = keys_[rank];
    return {static_cast<Token>(key), std::bit_cast<float>(static_cast<uint32_t>(~key >> 32))};
  }

 private:
  void SortNextBucket();

  // Positive floats order as their bits do. A key is those bits inverted, and then the token.
  std::vector<uint64_t> keys_;
  std::vector<uint32_t> bucket_ends_;
  size_t size_ = 0;
  size_t sorted_ = 0;
  size_t next_bucket_ = 0;
};

}  // namespace ullm

#endif  // ULLM_GENERATE_RANKING_H_
