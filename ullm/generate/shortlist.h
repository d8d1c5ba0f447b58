// The logits of only the tokens that sampling might pick, which a narrow copy of the classifier
// finds. The list and its logits depend only on a token's own hidden state and the text before it.
#ifndef ULLM_GENERATE_SHORTLIST_H_
#define ULLM_GENERATE_SHORTLIST_H_

#include <span>
#include <vector>

#include "ullm/generate/sampler.h"
#include "ullm/model/transformer.h"

namespace ullm {

class Shortlist {
 public:
  // Whether the model has a shortlist, and this sampling keeps near enough to the top to use it.
  static bool Suits(const Checkpoint& checkpoint, const SamplerOptions& sampling,
                    const LogitBias& bias);

  explicit Shortlist(Transformer& transformer);

  // Scores every token roughly, for up to kSmallestBatch `rows` of the transformer's last batch.
  // They share one reading of the narrow copy.
  void Estimate(Range rows);

  // For one of those rows, once: the tokens that scored best, and all that `text` or `bias` has, in
  // order of id.
  std::span<const Token> Choose(size_t row, std::span<const Token> text,
                                const LogitBias& bias = {});

  // The row's logits. Those of `tokens` have the bits of the full product, and the rest mean
  // nothing.
  std::span<const float> Logits(size_t row, std::span<const Token> tokens);

 private:
  Transformer& transformer_;
  const Acceleration& tables_;
  const Matrix& classifier_;
  MatMul matmul_;
  Activations mean_;
  Activations bias_;
  Activations centered_;   // [dim]
  Activations projected_;  // [rank]
  Activations scores_;     // [vocab]
  size_t first_row_ = 0;
  Buffer<Token> chosen_;
  Buffer<std::byte> input_;     // A hidden state, as the classifier's kernel takes it.
  Buffer<std::byte> gathered_;  // For each thread, kRowGroup rows of the classifier.
};

}  // namespace ullm

#endif  // ULLM_GENERATE_SHORTLIST_H_
