#ifndef ULLM_GENERATE_DRAFT_PASS_COST_H_
#define ULLM_GENERATE_DRAFT_PASS_COST_H_

#include "ullm/formats/checkpoint.h"

namespace ullm {

// The bytes of weights that a pass reads.
float PassBytes(const Checkpoint& checkpoint);

// What a pass costs on this machine, where a pass with no guesses costs 1. It is a G5's modelled
// cost, or if it is `timed`, what the clock has shown.
class PassCost {
 public:
  PassCost(const Checkpoint& checkpoint, bool timed);

  float Of(size_t guesses) const;
  void Record(size_t guesses, double seconds);

 private:
  bool timed_;
  float bus_cycles_;          // For a weight.
  float per_guess_ = 0.2F;    // As timed.
  double plain_seconds_ = 0;  // Of a pass with no guesses; 0 until there has been one.
};

}  // namespace ullm

#endif  // ULLM_GENERATE_DRAFT_PASS_COST_H_
