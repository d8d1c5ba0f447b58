// For tests: model_probe MODEL TEXT prints KeyBiasCost() with no bias and a large one.

#include <algorithm>
#include <cmath>
#include <vector>

#include "tests/support/session.h"
#include "tools/console/console.h"
#include "tools/console/options.h"
#include "ullm/formats/load.h"
#include "ullm/text/tokenizer.h"

namespace ullm::cli {
namespace {

// The KL divergence of a q8 cache from an f32 one, when each key has a bias in the pair that RoPE
// turns least. There it hardly changes exact attention.
double KeyBiasCost(Checkpoint checkpoint, std::span<const Token> text, float bias) {
  constexpr size_t kTokens = 192;
  const Shape shape = checkpoint.shape;
  std::vector<float> biases(shape.kv_width());
  for (size_t head = 1; head <= shape.kv_heads; ++head) biases[head * shape.head_size - 1] = bias;
  for (LayerWeights& layer : checkpoint.layers) {
    layer[Role::kKeyBias] = {
        .data = std::as_bytes(std::span(biases)).data(), .rows = 1, .columns = biases.size()};
  }
  const Model model(std::move(checkpoint));
  const auto probabilities = [&](KvType kv) {
    Session session(model, {.context = kTokens, .threads = 1, .kv = kv});
    std::vector<float> all(kTokens * shape.vocab);
    session.EvalEach(text.first(kTokens), [&](size_t i, std::span<const float> logits) {
      session.transformer.kernels().softmax(logits.data(), shape.vocab, 1, &all[i * shape.vocab]);
    });
    return all;
  };
  const std::vector<float> exact = probabilities(KvType::kF32);
  const std::vector<float> rounded = probabilities(KvType::kQ8);
  double divergence = 0;
  for (size_t i = 0; i < exact.size(); ++i) {
    if (exact[i] > 0) divergence += exact[i] * std::log(exact[i] / rounded[i]);
  }
  return divergence / kTokens;
}

void Main(Words words) {
  constexpr size_t kFewestTokens = 192;
  if (words.size() != 2) {
    Fail(Fault::kArgument, "usage: model_probe MODEL TEXT");
  }
  const Checkpoint checkpoint = LoadCheckpoint(words[0]);
  const std::vector<Token> text =
      Tokenizer(checkpoint.vocabulary).Encode(AsText(LoadFile(words[1]).bytes));
  if (text.size() < kFewestTokens) {
    Fail(Fault::kArgument, "the text needs {} tokens", kFewestTokens);
  }
  Print(Format("{:.4f} {:.4f}\n", KeyBiasCost(checkpoint, text, 0),
               KeyBiasCost(checkpoint, text, 100)));
}

}  // namespace
}  // namespace ullm::cli

int main(int argc, char** argv) { return ullm::cli::RunProgram(argc, argv, ullm::cli::Main); }
