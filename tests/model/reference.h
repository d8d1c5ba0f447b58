// The forward pass from its definition: one token at a time, in doubles, sharing no arithmetic
// with the engine.
#ifndef TESTS_MODEL_REFERENCE_H_
#define TESTS_MODEL_REFERENCE_H_

#include <cmath>
#include <numeric>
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
    for (size_t layer = 0; layer < model_.shape.layers; ++layer) {
      const LayerWeights& w = model_.layers[layer];
      const size_t position = keys_[layer].size();
      Vector n = Norm(x, w.attention_norm);
      keys_[layer].push_back(Rotate(Times(w.key, n), position));
      values_[layer].push_back(Times(w.value, n));
      x += Times(w.output, Attend(Rotate(Times(w.query, n), position), layer));
      n = Norm(x, w.ffn_norm);
      const Vector gate = Times(w.gate, n);
      x += Times(w.down, gate / (1.0 + std::exp(-gate)) * Times(w.up, n));
    }
    return Times(model_.classifier, Norm(x, model_.final_norm));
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

  Vector Norm(const Vector& x, const Matrix& gains) const {
    const double mean_square = (x * x).sum() / static_cast<double>(x.size());
    return Row(gains, 0) * x / std::sqrt(mean_square + model_.norm_epsilon);
  }

  Vector Rotate(const Vector& x, size_t position) const {
    const Rope& rope = model_.rope;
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
    Vector attended(queries.size());
    for (size_t head = 0; head < shape.heads; ++head) {
      const std::slice own(head * shape.head_size, shape.head_size, 1);
      const std::slice shared(head / (shape.heads / shape.kv_heads) * shape.head_size,
                              shape.head_size, 1);
      Vector sum(shape.head_size);
      double total = 0;
      for (size_t past = 0; past < keys_[layer].size(); ++past) {
        const double score = (queries[own] * keys_[layer][past][shared]).sum();
        const double weight = std::exp(score / std::sqrt(shape.head_size));
        sum += weight * values_[layer][past][shared];
        total += weight;
      }
      attended[own] = sum / total;
    }
    return attended;
  }

  const Checkpoint& model_;
  std::vector<std::vector<Vector>> keys_;  // [layer][position]
  std::vector<std::vector<Vector>> values_;
};

}  // namespace ullm

#endif  // TESTS_MODEL_REFERENCE_H_
