// The forward pass from its definition: one token at a time, in doubles, sharing no arithmetic
// with the engine.
#ifndef TESTS_MODEL_REFERENCE_H_
#define TESTS_MODEL_REFERENCE_H_

#include <cmath>
#include <numbers>
#include <numeric>
#include <span>
#include <valarray>
#include <vector>

#include "ullm/formats/checkpoint.h"

namespace ullm {

class ReferenceModel {
 public:
  using Vector = std::valarray<double>;

  explicit ReferenceModel(const Checkpoint& model)
      : model_(model), keys_(model.shape.layers), values_(model.shape.layers) {}

  Vector Next(Token token) {
    Vector x = Row(model_.embedding, static_cast<size_t>(token));
    x *= model_.scales.embedding;
    for (size_t layer = 0; layer < model_.shape.layers; ++layer) {
      const LayerWeights& w = model_.layers[layer];
      Vector n = Norm(x, w[Role::kAttentionNorm]);
      const auto heads = [&](const Matrix& matrix, const Matrix& bias, const Matrix& gains) {
        Vector y = Times(matrix, n);
        if (bias.data != nullptr) y += Row(bias, 0);
        return Norm(y, gains);
      };
      const Vector queries =
          Rotate(heads(w[Role::kQuery], w[Role::kQueryBias], w[Role::kQueryNorm]), position_,
                 w.config.rope);
      keys_[layer].push_back(Rotate(heads(w[Role::kKey], w[Role::kKeyBias], w[Role::kKeyNorm]),
                                    position_, w.config.rope));
      values_[layer].push_back(heads(w[Role::kValue], w[Role::kValueBias], {}));
      const double scale = model_.scales.residual;
      x += scale *
           Norm(Times(w[Role::kOutput], Attend(queries, layer)), w[Role::kPostAttentionNorm]);
      n = Norm(x, w[Role::kFfnNorm]);
      x += scale *
           Norm(Times(w[Role::kDown], Activate(Times(w[Role::kGate], n)) * Times(w[Role::kUp], n)),
                w[Role::kPostFfnNorm]);
    }
    ++position_;
    return Times(model_.classifier, Norm(x, model_.final_norm)) /
           double{model_.scales.logit_divisor};
  }

 private:
  static Vector Row(const Matrix& matrix, size_t row) {
    std::vector<float> floats(matrix.columns);
    DecodeRow(matrix, row, floats);
    Vector doubles(floats.size());
    std::copy(floats.begin(), floats.end(), std::begin(doubles));
    return doubles;
  }

  static Vector Times(const Matrix& matrix, const Vector& x) {
    Vector y(matrix.rows);
    for (size_t row = 0; row < matrix.rows; ++row) y[row] = (Row(matrix, row) * x).sum();
    return y;
  }

  // Of each stretch of `x` that is as long as the gains. Without gains, it changes nothing.
  Vector Norm(Vector x, const Matrix& gains) const {
    for (size_t first = 0; gains.data != nullptr && first < x.size(); first += gains.columns) {
      const std::slice stretch(first, gains.columns, 1);
      const Vector y = x[stretch];
      const double mean_square = (y * y).sum() / static_cast<double>(y.size());
      x[stretch] = (Row(gains, 0) + double{model_.gain_offset}) * y /
                   std::sqrt(mean_square + model_.norm_epsilon);
    }
    return x;
  }

  Vector Activate(const Vector& x) const {
    if (model_.activation == Activation::kSilu) return x / (1.0 + std::exp(-x));
    return 0.5 * x *
           (1.0 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  }

  Vector Rotate(const Vector& x, ptrdiff_t position, LayerRope which) const {
    if (which == LayerRope::kNone) return x;
    const Rope& rope = which == LayerRope::kLocal ? model_.local_rope : model_.rope;
    const size_t size = model_.shape.head_size;
    const bool adjacent = rope.pairing == RopePairing::kAdjacent;
    Vector y(x.size());
    for (size_t head = 0; head < x.size(); head += size) {
      for (size_t j = 0; j < size / 2; ++j) {
        const double exponent = 2 * static_cast<double>(j) / static_cast<double>(size);
        const double angle = static_cast<double>(position) / std::pow(rope.base, exponent) /
                             rope.linear_factor / (rope.divisors.empty() ? 1 : rope.divisors[j]);
        const size_t a = head + (adjacent ? 2 * j : j);
        const size_t b = a + (adjacent ? 1 : size / 2);
        // glibc's double-precision pair holds an instruction on which QEMU traps before POWER9.
        const double cosine = std::cos(static_cast<float>(angle));
        const double sine = std::sin(static_cast<float>(angle));
        y[a] = x[a] * cosine - x[b] * sine;
        y[b] = x[a] * sine + x[b] * cosine;
      }
    }
    return y;
  }

  Vector Attend(const Vector& queries, size_t layer) const {
    const Shape& shape = model_.shape;
    const size_t window = model_.layers[layer].config.window;
    const double scale = model_.scales.attention.value_or(1 / std::sqrt(shape.head_size));
    Vector attended(queries.size());
    for (size_t head = 0; head < shape.heads; ++head) {
      const std::slice own(head * shape.head_size, shape.head_size, 1);
      const std::slice shared(head / (shape.heads / shape.kv_heads) * shape.head_size,
                              shape.head_size, 1);
      Vector sum(shape.head_size);
      double total = 0;
      for (size_t past = 0; past < keys_[layer].size(); ++past) {
        if (window != 0 && keys_[layer].size() - past > window) continue;
        const double score = (queries[own] * keys_[layer][past][shared]).sum();
        const double weight = std::exp(score * scale);
        sum += weight * values_[layer][past][shared];
        total += weight;
      }
      attended[own] = sum / total;
    }
    return attended;
  }

  const Checkpoint& model_;
  ptrdiff_t position_ = 0;
  std::vector<std::vector<Vector>> keys_;  // [layer][position]
  std::vector<std::vector<Vector>> values_;
};

}  // namespace ullm

#endif  // TESTS_MODEL_REFERENCE_H_
