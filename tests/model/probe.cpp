// For tests: model_probe overflows|key-biases MODEL TEXT prints two figures for TEXT, in nats.

#include <algorithm>
#include <cmath>
#include <vector>

#include "tools/console/console.h"
#include "tools/console/options.h"
#include "ullm/formats/load.h"
#include "ullm/model/session.h"
#include "ullm/text/tokenizer.h"

namespace ullm::cli {
namespace {

// Feeds all of `tokens` but the last, and returns the mean loss on all but the first.
double Loss(Session& session, std::span<const Token> tokens) {
  double loss = 0;
  const size_t count = tokens.size() - 1;
  session.EvalEach(tokens.first(count), [&](size_t i, std::span<const float> logits) {
    const float wanted = logits[static_cast<size_t>(tokens[i + 1])];
    double sum = 0;
    for (const float logit : logits) sum += std::exp(logit - wanted);
    loss += std::log(sum);
  });
  return loss / static_cast<double>(count);
}

// The loss after each overflow when the oldest tokens are discarded, and when the rest is read
// again.
std::pair<double, double> Overflows(const Model& model, std::span<const Token> text) {
  constexpr size_t kOverflows = 20;
  constexpr size_t kKept = 96;
  constexpr size_t kDropped = 64;
  const Tokenizer tokenizer(model.vocabulary());
  const Segment prompt = {
      "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n", true};
  const std::vector<Token> system = tokenizer.EncodeSegments({&prompt, 1});
  const SessionOptions options = {
      .context = system.size() + kKept + kDropped, .threads = 1, .kv = KvType::kQ8};
  Session discarding(model, options);
  Session rereading(model, options);
  discarding.Feed(system);
  rereading.Feed(system);
  discarding.Feed(text.first(kDropped + kKept));

  std::pair<double, double> losses;
  for (size_t overflow = 0; overflow < kOverflows; ++overflow) {
    text = text.subspan(kDropped);
    discarding.Discard(system.size(), kDropped);
    rereading.Truncate(system.size());
    rereading.Feed(text.first(kKept));
    losses.first += Loss(discarding, text.subspan(kKept, kDropped + 1)) / kOverflows;
    losses.second += Loss(rereading, text.subspan(kKept, kDropped + 1)) / kOverflows;
  }
  return losses;
}

// The KL divergence of a q8 cache from an f32 one, when each key has a bias in the pair that RoPE
// turns least. There it hardly changes exact attention.
double KeyBiasCost(Checkpoint checkpoint, std::span<const Token> text, float bias) {
  constexpr size_t kTokens = 192;
  const Shape shape = checkpoint.shape;
  std::vector<float> biases(shape.kv_width());
  for (size_t head = 1; head <= shape.kv_heads; ++head) biases[head * shape.head_size - 1] = bias;
  for (LayerWeights& layer : checkpoint.layers) {
    layer.key_bias = {
        .data = std::as_bytes(std::span(biases)).data(), .rows = 1, .columns = biases.size()};
  }
  const Model model(std::move(checkpoint));
  const auto probabilities = [&](KvType kv) {
    Session session(model, {.context = kTokens, .threads = 1, .kv = kv});
    std::vector<float> all(kTokens * shape.vocab);
    session.EvalEach(text.first(kTokens), [&](size_t i, std::span<const float> logits) {
      session.kernels().softmax(logits.data(), shape.vocab, 1, &all[i * shape.vocab]);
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
  constexpr size_t kFewestTokens = 1500;
  if (words.size() != 3) {
    Fail(Fault::kArgument, "usage: model_probe overflows|key-biases MODEL TEXT");
  }
  Checkpoint checkpoint = LoadCheckpoint(words[1]);
  const std::vector<Token> text =
      Tokenizer(checkpoint.vocabulary).Encode(AsText(LoadFile(words[2]).bytes));
  if (text.size() < kFewestTokens) {
    Fail(Fault::kArgument, "the text needs {} tokens", kFewestTokens);
  }
  const auto [first, second] =
      words[0] == "overflows"
          ? Overflows(Model(std::move(checkpoint)), text)
          : std::pair(KeyBiasCost(checkpoint, text, 0), KeyBiasCost(checkpoint, text, 100));
  Print(Format("{:.4f} {:.4f}\n", first, second));
}

}  // namespace
}  // namespace ullm::cli

int main(int argc, char** argv) { return ullm::cli::RunProgram(argc, argv, ullm::cli::Main); }
