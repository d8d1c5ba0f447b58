#ifndef ULLM_BASE_TEXT_INDEX_H_
#define ULLM_BASE_TEXT_INDEX_H_

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ullm/base/bytes.h"
#include "ullm/base/error.h"
#include "ullm/base/pages.h"

namespace ullm {

inline std::string_view TextOf(std::string_view text) { return text; }
std::string_view TextOf(const auto& item) { return item.text; }

// Two multiplications for up to eight bytes, which most pieces are. The high bits are the best.
inline uint32_t HashText(std::string_view text) {
  const auto mix = [](uint32_t hash, uint32_t word) {
    return (std::rotl(hash, 15) ^ word) * 0x9E3779B1U;
  };
  const auto byte = [&](size_t i) -> uint32_t { return static_cast<uint8_t>(text[i]); };
  const auto word = [&](size_t i) { return Load<uint32_t>(&AsBytes(text)[i], kNativeOrder); };

  const size_t size = text.size();
  auto hash = static_cast<uint32_t>(size);
  if (size == 0) return hash;
  if (size < 4) return mix(mix(hash, byte(0) << 8 | byte(size / 2)), byte(size - 1));
  hash = mix(hash, word(0));
  for (size_t i = 4; i + 4 < size; i += 4) hash = mix(hash, word(i));
  return mix(hash, word(size - 4));
}

// Finds pieces or merges by their text. It is built at every start, on a slow machine, so it copies
// no text and is one array: a bucket is a few bits of the hash above the item's position plus one.
template <class Item>
class TextIndex {
 public:
  explicit TextIndex(std::span<const Item> items) : items_(items) {
    if (items.size() > kPositionMask / 2 + 1) {
      Fail(Fault::kUnsupported, "a vocabulary of {} entries is too large", items.size());
    }
    buckets_ = Buffer<uint32_t>(std::bit_ceil(items.size() * 3 / 2 + 2));
    const Table table = this->table();
    for (uint32_t position = 0; position < items.size(); ++position) {
      const std::string_view text = TextOf(items[position]);
      const uint32_t hash = HashText(text);
      uint32_t* bucket = table.Probe(text, hash);
      if (bucket == nullptr) {
        Fail(Fault::kMalformed, "the vocabulary is damaged: too many entries collide with {}",
             Quote(text));
      }
      if (*bucket == 0) *bucket = hash << kPositionBits | (position + 1);
    }
  }

  // The position of the first item spelt so.
  std::optional<uint32_t> Find(std::string_view text) const {
    const uint32_t* bucket = table().Probe(text, HashText(text));
    if (bucket == nullptr || *bucket == 0) return std::nullopt;
    return (*bucket & kPositionMask) - 1;
  }

 private:
  static constexpr int kPositionBits = 21;
  static constexpr uint32_t kPositionMask = (1U << kPositionBits) - 1;

  // With a third of the buckets free, chance never makes so long a run. A file built to collide
  // would make building quadratic, and is refused here instead.
  static constexpr int kMaxProbes = 512;

  // A copy that the compiler can keep in registers while buckets are written.
  struct Table {
    const Item* items;
    uint32_t* buckets;
    uint32_t mask;
    int shift;

    // The bucket that holds `text`, else the free one where it belongs, else null.
    uint32_t* Probe(std::string_view text, uint32_t hash) const {
      uint32_t at = hash >> shift;
      for (int probes = 0; probes < kMaxProbes; ++probes, at = (at + 1) & mask) {
        if (buckets[at] == 0) return &buckets[at];
        const uint32_t untagged = buckets[at] ^ hash << kPositionBits;
        if (untagged <= kPositionMask && TextOf(items[untagged - 1]) == text) return &buckets[at];
      }
      return nullptr;
    }
  };

  Table table() const {
    const auto mask = static_cast<uint32_t>(buckets_.size() - 1);
    return {items_.data(), buckets_.data(), mask, std::countl_zero(mask)};
  }

  std::span<const Item> items_;
  Buffer<uint32_t> buckets_;
};

}  // namespace ullm

#endif  // ULLM_BASE_TEXT_INDEX_H_
