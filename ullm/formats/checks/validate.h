// The checks that every format's numbers go through, before anything is allocated for them.
#ifndef ULLM_FORMATS_CHECKS_VALIDATE_H_
#define ULLM_FORMATS_CHECKS_VALIDATE_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "ullm/base/error.h"
#include "ullm/formats/checkpoint.h"

namespace ullm {

// The limits, beside the figures of Llama 3.1 405B.
inline constexpr int64_t kMaxWidth = 1 << 16;     // 16,384
inline constexpr int64_t kMaxHidden = 1 << 18;    // 53,248
inline constexpr int64_t kMaxLayers = 1 << 10;    // 126
inline constexpr int64_t kMaxHeads = 1 << 10;     // 128
inline constexpr int64_t kMaxHeadSize = 1 << 10;  // 128
inline constexpr int64_t kMaxContext = 1 << 24;   // 131,072

// The value of a key that a model cannot do without.
template <class T>
T Required(std::optional<T> value, std::string_view key) {
  if (!value) Fail(Fault::kMalformed, "the key {} is missing; download it again", Quote(key));
  return *value;
}

// What a file says that its shape is.
struct ClaimedShape {
  int64_t dim = 0;
  int64_t hidden = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  std::optional<int64_t> kv_heads;   // Unset: as many as `heads`.
  std::optional<int64_t> head_size;  // Unset: dim / heads.
  int64_t vocab = 0;
  int64_t context = 0;
};

Shape ValidShape(const ClaimedShape& claim);

// Each narrows a constant, if it lies where the forward pass stays finite.
float ValidEpsilon(double epsilon);
float ValidRopeBase(double base);
float ValidRopeFactor(double factor);

// A window as long as the context, or none at all, changes nothing. Any other is refused.
void RefuseSlidingWindow(std::optional<int64_t> window, const Shape& shape);

// An embedding may have spare rows, but every piece needs one.
void RefuseSurplusPieces(const Vocabulary& vocabulary, const Shape& shape);

// Refuses a sound model for using `feature`, such as "a mixture of experts".
[[noreturn]] void RefuseUnsupported(std::string_view feature);

// Refuses a file whose header promises `expected` bytes.
[[noreturn]] void RefuseSize(uint64_t expected, uint64_t found);

}  // namespace ullm

#endif  // ULLM_FORMATS_CHECKS_VALIDATE_H_
