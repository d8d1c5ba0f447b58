#ifndef ULLM_MODEL_ROPE_H_
#define ULLM_MODEL_ROPE_H_

#include <array>
#include <vector>

#include "ullm/formats/checkpoint.h"

namespace ullm {

// Rotary position embedding for a batch. Its sines and cosines are computed once for all layers.
class RopeTable {
 public:
  RopeTable(const Checkpoint& checkpoint, size_t batch);

  void SetPosition(size_t token, size_t position);

  // Rotates one head of the batch's token `token`. `out` must not be `head`.
  void Apply(LayerRope rope, size_t token, const float* head, float* out) const;

 private:
  struct Rotation {
    float cosine;
    float sine;
  };

  // Both are empty for a RoPE that no layer uses.
  struct Angles {
    std::vector<double> frequencies;  // [pair]
    std::vector<Rotation> rotations;  // [token][pair]
  };

  RopePairing pairing_;
  size_t pairs_;
  std::array<Angles, 2> angles_;  // Indexed by LayerRope.
};

}  // namespace ullm

#endif  // ULLM_MODEL_ROPE_H_
