// What a model's weights come to, for `info` and `bench`.
#ifndef TOOLS_ULLM_CENSUS_H_
#define TOOLS_ULLM_CENSUS_H_

#include <string>
#include <vector>

#include "ullm/formats/checkpoint.h"

namespace ullm::cli {

struct Tally {
  TensorType type = TensorType::kF32;
  size_t tensors = 0;
  uint64_t weights = 0;
  uint64_t bytes = 0;
};

struct Census {
  std::string name;          // Safe to print on one line.
  std::vector<Tally> types;  // Largest first.
  Tally total;
  uint64_t token_bytes = 0;  // Of weights, read to generate one token.
};

Census TakeCensus(const Checkpoint& checkpoint);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_CENSUS_H_
