// How a rounding error in one column of a matrix is best made up for in the columns after it.
#ifndef ULLM_QUANTIZE_FEEDBACK_H_
#define ULLM_QUANTIZE_FEEDBACK_H_

#include <vector>

#include "ullm/quantize/covariance.h"

namespace ullm {

// The damped covariance, with its columns in rounding order, as U D U^T: U is upper triangular with
// ones on its diagonal. For a row of errors e, the mean squared error of the output is then
//   sum over j of D[j] * (e[j] + sum over i < j of U[i][j] * e[i])^2
// so each value should be rounded as if that inner sum had been added to it.
class Feedback {
 public:
  static constexpr size_t kPanel = 32;

  // Any covariance will do: one that is singular or empty is damped until it is not.
  Feedback(const Workers& workers, const Covariance& covariance);

  // The columns in rounding order. Each run of 16, and each panel, is a run in the matrix too.
  const std::vector<uint32_t>& order() const { return order_; }
  const std::vector<float>& weights() const { return weights_; }  // D

  // Row j has U[i][first + j] for each i before `first`, which is a multiple of kPanel.
  FloatRows BeforePanel(size_t first) const;

  // U[i][j] for each i before j in j's panel. Successive j are kPanel apart.
  const float* WithinPanel(size_t j) const { return &within_[j * kPanel]; }

 private:
  std::vector<uint32_t> order_;
  std::vector<float> weights_;
  std::vector<float> within_;
  Buffer<float> before_;
};

}  // namespace ullm

#endif  // ULLM_QUANTIZE_FEEDBACK_H_
