// What `convert --accelerate` learns from a model: a narrow copy of its classifier, and a table of
// phrases. A GGUF holds both in one array of bytes, which docs/quantizing.md describes.
#ifndef ULLM_FORMATS_ACCELERATION_H_
#define ULLM_FORMATS_ACCELERATION_H_

#include <memory>
#include <span>
#include <vector>

#include "ullm/tensor/type.h"

namespace ullm {

// How often `token` followed the last few tokens of a text, in sixteenths. The tokens that a phrase
// does not list are counted together, under an id that no token has.
struct Phrase {
  static constexpr size_t kLongest = 4;
  static constexpr size_t kBytes = 10;
  static constexpr float kUnit = 1.0F / 16;

  // A phrase's hash starts at 0, and takes in its tokens from the last one back.
  static constexpr uint32_t Extend(uint32_t hash, uint32_t token) {
    hash = (hash + token + 1) * 0x9e3779b1;
    return hash ^ hash >> 15;
  }

  uint32_t hash;
  uint32_t token;
  uint16_t count;
};

struct Acceleration {
  // For a hidden state h, the logits are roughly narrow . (projection . (h - mean)) + bias, plus a
  // constant. About `list_rows` of the best are then worked out in full.
  Matrix mean;        // [1, dim], F32
  Matrix projection;  // [rank, dim], F16
  Matrix bias;        // [1, vocab], F32
  Matrix narrow;      // [vocab, rank], Q4_0
  size_t list_rows = 0;

  Bytes phrases;  // In order of hash. They are not checked, since they only make guesses.
  size_t bytes = 0;
  std::shared_ptr<const void> owner;

  size_t rank() const { return projection.rows; }  // 0: there is no shortlist.
  size_t phrase_count() const { return phrases.size() / Phrase::kBytes; }
  Phrase phrase(size_t index) const;
};

// The result holds views into `bytes`. Damage, or an unknown version, is an Error.
Acceleration ReadAcceleration(Bytes bytes, size_t dim, size_t vocab);

// `matrices` are the four of Acceleration, little-endian and end to end.
std::vector<std::byte> WriteAcceleration(size_t rank, size_t list_rows, Bytes matrices,
                                         std::span<const Phrase> phrases);

}  // namespace ullm

#endif  // ULLM_FORMATS_ACCELERATION_H_
