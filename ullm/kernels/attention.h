// Attention for queries that share one KV head, and the layout of that head's cache.
#ifndef ULLM_KERNELS_ATTENTION_H_
#define ULLM_KERNELS_ATTENTION_H_

#include <cstddef>
#include <cstdint>

namespace ullm {

// kQ8 holds a byte for each number, which stands for (byte - kKvZero) * step, and a float step for
// each key and each value. Queries and the softmax's weights then meet it as 8-bit blocks too.
enum class KvType : uint8_t { kF32, kQ8 };
inline constexpr int kKvZero = 128;

// Keys lie in tiles of this many positions, element by element, and values are padded to as many
// elements. Either half of attention is then a weighted sum of rows that are 16 numbers wide, and
// no sum ever runs across a vector.
inline constexpr size_t kKvLanes = 16;

// This many rows are interleaved, so that a lane is always one word.
template <class Stored>
inline constexpr size_t kKvDepth = 4 / sizeof(Stored);

// All of it is aligned to 16 bytes and has room for whole tiles.
struct KvHead {
  KvType type;
  size_t head_size;
  size_t padded_size;  // head_size, rounded up to kKvLanes.
  std::byte* keys;     // [position / kKvLanes][padded_size / depth][position % kKvLanes][depth]
  std::byte* values;   // [position / depth][padded_size][position % depth]
  float* key_steps;    // [position]; kQ8 only.
  float* value_steps;
};

inline constexpr size_t kMostQueries = 16;
inline constexpr size_t kScorePadding = 32;

// outputs[q] = softmax(scale * queries[q] . keys) . values, over the first lengths[q] positions,
// or the last `window` of those. The cache is read once for all the queries. A result does not
// depend on the other queries, nor on leaving out leading positions in multiples of kScorePadding.
struct Attention {
  KvHead cache;
  float scale;

  size_t count;           // At most kMostQueries.
  const size_t* lengths;  // [count], ascending.
  const float* queries;   // [count][padded_size], aligned.
  float* outputs;         // Likewise.

  float* scores;  // Scratch: [count][the last length, rounded up to kScorePadding], aligned.

  size_t window = 0;  // 0: none. The numbers before a window must be finite.
};

// The first of `length` positions that a window leaves in.
[[gnu::always_inline]] constexpr size_t WindowStart(size_t length, size_t window) {
  return window != 0 && length > window ? length - window : 0;
}

}  // namespace ullm

#endif  // ULLM_KERNELS_ATTENTION_H_
