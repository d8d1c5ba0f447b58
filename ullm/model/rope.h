#ifndef ULLM_MODEL_ROPE_H_
#define ULLM_MODEL_ROPE_H_

#include <vector>

#include "ullm/formats/checkpoint.h"

namespace ullm {

// Rotary position embedding for a batch. Its sines are worked out once and serve every layer.
class Rotator {
 public:
  Rotator(const Rope& rope, size_t head_size, size_t batch);

  // The batch's tokens are at positions `first` and on.
  void MoveTo(size_t first, size_t tokens);

  // Turns one head of the batch's token `token`. `out` may be `head`.
  void Rotate(size_t token, const float* head, float* out) const;

 private:
  struct Turn {
    float cosine;
    float sine;
  };

  RopePairing pairing_;
  std::vector<double> frequencies_;  // [pair]
  std::vector<Turn> turns_;          // [token][pair]
};

}  // namespace ullm

#endif  // ULLM_MODEL_ROPE_H_
