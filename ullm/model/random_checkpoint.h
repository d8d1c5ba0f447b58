#ifndef ULLM_MODEL_RANDOM_CHECKPOINT_H_
#define ULLM_MODEL_RANDOM_CHECKPOINT_H_

#include "ullm/formats/checkpoint.h"

namespace ullm {

struct RandomModel {
  Shape shape;  // Its widths must be whole blocks of `type`.
  TensorType type = TensorType::kF32;
  ByteOrder order = ByteOrder::kLittle;
  bool tied = true;
  RoleSet optional = {};
  std::vector<size_t> convolutions = {};  // The layers that have one.
};

// A model made in memory, with no vocabulary: the same one every time, on every CPU.
Checkpoint MakeRandomCheckpoint(const RandomModel& recipe);

}  // namespace ullm

#endif  // ULLM_MODEL_RANDOM_CHECKPOINT_H_
