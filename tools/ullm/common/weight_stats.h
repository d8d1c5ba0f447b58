// The counts and sizes of a model's weights, for `info` and `bench`.
#ifndef TOOLS_ULLM_COMMON_WEIGHT_STATS_H_
#define TOOLS_ULLM_COMMON_WEIGHT_STATS_H_

#include <string>
#include <vector>

#include "ullm/formats/checkpoint.h"

namespace ullm::cli {

struct TypeStats {
  TensorType type = TensorType::kF32;
  size_t tensors = 0;
  uint64_t weights = 0;
  uint64_t bytes = 0;
};

struct WeightStats {
  std::string name;              // Safe to print on one line.
  std::vector<TypeStats> types;  // Largest first.
  TypeStats total;
  uint64_t token_bytes = 0;  // Of weights, read to generate one token.
};

WeightStats CountWeights(const Checkpoint& checkpoint);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_WEIGHT_STATS_H_
