// Learns a shortlist and a table of phrases from replies that the model writes.
#ifndef ULLM_QUANTIZE_ACCELERATE_H_
#define ULLM_QUANTIZE_ACCELERATE_H_

#include <vector>

#include "ullm/engine/engine.h"
#include "ullm/quantize/gptq.h"

namespace ullm {

inline constexpr size_t kDefaultAccelerationTokens = 65536;

struct AccelerationPlan {
  size_t tokens;   // Of replies to learn from.
  size_t rank;     // 0 if a shortlist would save too little, or take too much room.
  size_t phrases;  // The most that are kept.
  uint64_t bytes;  // The most that the file grows by.
};

// Adds at most 15% to a file of `file_bytes`.
AccelerationPlan PlanAcceleration(const Shape& shape, uint64_t file_bytes, size_t tokens);

// What ReadAcceleration reads. It depends on the kernels, but not on the number of threads.
std::vector<std::byte> LearnAcceleration(const LoadedModel& loaded, RunOptions options,
                                         const AccelerationPlan& plan,
                                         const WorkProgress& on_progress);

}  // namespace ullm

#endif  // ULLM_QUANTIZE_ACCELERATE_H_
