#include "ullm/generate/ranking.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace ullm {
namespace {

// Eight buckets for each power of two below 2.
constexpr int kBucketShift = 20;
constexpr uint32_t kBuckets = 1024;

// Read as an integer: on PowerPC, a float register's bits come only by way of a store and a stall.
uint32_t InvertedBits(const float& probability) {
  uint32_t bits = 0;
  std::memcpy(&bits, &probability, sizeof bits);
  return ~bits;
}

uint32_t BucketOf(uint32_t inverted_bits) { return (inverted_bits >> kBucketShift) % kBuckets; }

}  // namespace

void Ranking::Assign(std::span<const float> probabilities, std::span<const uint32_t> tokens) {
  size_ = tokens.size();
  sorted_ = 0;
  next_bucket_ = 0;
  if (keys_.size() < size_) keys_.resize(size_);

  // Each bucket's count becomes its start, which moves to its end as it fills.
  bucket_ends_.assign(kBuckets, 0);
  for (const uint32_t token : tokens) ++bucket_ends_[BucketOf(InvertedBits(probabilities[token]))];
  std::exclusive_scan(bucket_ends_.begin(), bucket_ends_.end(), bucket_ends_.begin(), uint32_t{0});
  for (const uint32_t token : tokens) {
    const uint32_t bits = InvertedBits(probabilities[token]);
    keys_[bucket_ends_[BucketOf(bits)]++] = uint64_t{bits} << 32 | token;
  }
}

void Ranking::SortNextBucket() {
  const size_t end = bucket_ends_[next_bucket_++];
  std::sort(keys_.data() + sorted_, keys_.data() + end);
  sorted_ = end;
}

}  // namespace ullm
