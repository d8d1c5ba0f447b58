#ifndef ULLM_MODEL_MODEL_H_
#define ULLM_MODEL_MODEL_H_

#include "ullm/formats/checkpoint.h"

namespace ullm {

// A checkpoint made ready to run. Immutable, so any number of sessions and threads may share one.
class Model {
 public:
  explicit Model(Checkpoint checkpoint);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const Checkpoint& checkpoint() const { return checkpoint_; }
  const Shape& shape() const { return checkpoint_.shape; }
  const Vocabulary& vocabulary() const { return checkpoint_.vocabulary; }

 private:
  Checkpoint checkpoint_;
};

}  // namespace ullm

#endif  // ULLM_MODEL_MODEL_H_
