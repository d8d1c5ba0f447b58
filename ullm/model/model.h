#ifndef ULLM_MODEL_MODEL_H_
#define ULLM_MODEL_MODEL_H_

#include "ullm/base/pages.h"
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

  // The norms' gains are the only weights that are decoded ahead: one row for thousands.
  const float* attention_gains(size_t layer) const { return Gains(2 * layer); }
  const float* ffn_gains(size_t layer) const { return Gains(2 * layer + 1); }
  const float* final_gains() const { return Gains(2 * shape().layers); }

 private:
  float* Gains(size_t index) const;

  Checkpoint checkpoint_;
  Buffer<float> gains_;
};

}  // namespace ullm

#endif  // ULLM_MODEL_MODEL_H_
