// The search for a block's scales and levels. It gives the same result on every CPU.
#ifndef ULLM_TENSOR_ENCODE_SEARCH_H_
#define ULLM_TENSOR_ENCODE_SEARCH_H_

#include <span>

#include "ullm/tensor/encode_grid.h"

namespace ullm {

inline constexpr size_t kLargestGroup = 32;
inline constexpr float kLargestHalf = 65504;

// The values of one group, in the order in which they are to be rounded. With
//   error[j]  = values[j] - rounded[j]
//   target[j] = values[j] + carried[j] + sum over i < j of feedback[j][i] * error[i]
// the loss is the sum of weights[j] * (target[j] - rounded[j])^2.
struct Group {
  const float* values;
  const float* carried;
  const float* weights;
  const float* feedback;    // Rows are kLargestGroup apart. Null: none.
  const uint32_t* columns;  // Of each value. Only its remainder by the block's length counts.
};

// The first value of greatest magnitude, with its sign.
float Extreme(std::span<const float> values);

// 1 / scale, or 0 for a scale so small that it is zero as a half float.
float Inverse(float scale);

// Starts a block of `values`: chooses the scale and minimum that its groups share, if it has
// several.
BlockCodes StartBlock(const Grid& grid, std::span<const float> values);

// Rounds the group at several scales, and keeps the result of least loss in `codes`. Writes each
// value's error, and returns the loss.
float RoundGroup(const Grid& grid, const Group& group, BlockCodes& codes, float* errors);

}  // namespace ullm

#endif  // ULLM_TENSOR_ENCODE_SEARCH_H_
