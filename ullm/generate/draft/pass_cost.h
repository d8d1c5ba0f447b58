#ifndef ULLM_GENERATE_DRAFT_PASS_COST_H_
#define ULLM_GENERATE_DRAFT_PASS_COST_H_

#include "ullm/formats/checkpoint.h"

namespace ullm {

// The bytes of weights that a pass reads.
float PassBytes(const Checkpoint& checkpoint);

// What each guess adds to a pass on this machine, where a pass over one token costs 1.
//
// It starts from a G5's modelled figures, and if it is `timed`, follows the clock from there.
class PassCost {
 public:
  PassCost(const Checkpoint& checkpoint, bool timed);

  float per_guess() const { return per_guess_; }
  void Record(size_t guesses, double seconds);

 private:
  bool timed_;
  float per_guess_;
  double plain_seconds_ = 0;  // Of a pass with no guesses; 0 until there has been one.
};

}  // namespace ullm

#endif  // ULLM_GENERATE_DRAFT_PASS_COST_H_
