#ifndef ULLM_TEXT_TEXT_INDEX_H_
#define ULLM_TEXT_TEXT_INDEX_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ullm/base/byte_order.h"
#include "ullm/base/error.h"
#include "ullm/base/pages.h"
#include "ullm/text/vocabulary.h"

namespace ullm {

inline std::string_view TextOf(std::string_view merge) { return merge; }
inline std::string_view TextOf(const Piece& piece) { return piece.text; }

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
// no text and is one array: a slot is a few bits of the hash above the item's position plus one.
template <class Item>
class TextIndex {
 public:
  explicit TextIndex(std::span<const Item> items) : items_(items) {
    if (items.size() > kPositionMask / 2 + 1) {
      Fail(Fault::kUnsupported, "a vocabulary of {} entries is too large", items.size());
    }
    slots_ = Buffer<uint32_t>(std::bit_ceil(items.size() * 3 / 2 + 2));
    const Table table = this->table();
    for (uint32_t position = 0; position < items.size(); ++position) {
      const std::string_view text = TextOf(items[position]);
      const uint32_t hash = HashText(text);
      uint32_t* slot = table.Probe(text, hash);
      if (slot == nullptr) {
        Fail(Fault::kMalformed, "the vocabulary is damaged: too many entries collide with {}",
             Quote(text));
      }
      if (*slot == 0) *slot = hash << kPositionBits | (position + 1);
    }
  }

  // The position of the first item spelt so.
  std::optional<uint32_t> Find(std::string_view text) const {
    const uint32_t* slot = table().Probe(text, HashText(text));
    if (slot == nullptr || *slot == 0) return std::nullopt;
    return (*slot & kPositionMask) - 1;
  }

 private:
  static constexpr int kPositionBits = 21;
  static constexpr uint32_t kPositionMask = (1U << kPositionBits) - 1;
  static_assert(std::max(kMaxPieces, kMaxMerges) <= kPositionMask / 2 + 1);

  // With a third of the slots free, chance never makes so long a run. A file built to collide
  // would make building quadratic, and is refused here instead.
  static constexpr int kMaxProbes = 512;

  // A copy that the compiler can keep in registers while slots are written.
  struct Table {
    const Item* items;
    uint32_t* slots;
    uint32_t mask;
    int shift;

    // The slot that holds `text`, else the free one where it belongs, else null.
    uint32_t* Probe(std::string_view text, uint32_t hash) const {
      uint32_t at = hash >> shift;
      for (int probes = 0; probes < kMaxProbes; ++probes, at = (at + 1) & mask) {
        if (slots[at] == 0) return &slots[at];
        const uint32_t untagged = slots[at] ^ hash << kPositionBits;
        if (untagged <= kPositionMask && TextOf(items[untagged - 1]) == text) return &slots[at];
      }
      return nullptr;
    }
  };

  Table table() const {
    const auto mask = static_cast<uint32_t>(slots_.size() - 1);
    return {items_.data(), slots_.data(), mask, std::countl_zero(mask)};
  }

  std::span<const Item> items_;
  Buffer<uint32_t> slots_;
};

}  // namespace ullm

#endif  // ULLM_TEXT_TEXT_INDEX_H_
