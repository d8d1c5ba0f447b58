#ifndef TESTS_MODEL_FIXTURES_H_
#define TESTS_MODEL_FIXTURES_H_

#include <gtest/gtest.h>

#include <vector>

#include "tests/model/reference.h"
#include "tests/support/session.h"
#include "ullm/model/random_checkpoint.h"

namespace ullm {

inline std::vector<Token> SomeTokens(const Shape& shape, size_t count) {
  Noise noise(count);
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = static_cast<Token>(noise.Below(shape.vocab));
  return tokens;
}

// Its head size leaves padding in every array of the cache.
inline Checkpoint MakeLlama(TensorType type = TensorType::kF32,
                            ByteOrder order = ByteOrder::kLittle) {
  return MakeRandomCheckpoint({{32, 32, 2, 2, 2, 6, 40, 512}, type, order});
}

// Has every way of differing from Llama. Its windowed layers are full after 229 tokens.
inline Checkpoint MakeRelative(TensorType type = TensorType::kF32) {
  Checkpoint checkpoint = MakeRandomCheckpoint(
      {.shape = {32, 64, 3, 2, 1, 16, 40, 512}, .type = type, .optional = kOptionalRoles});
  checkpoint.rope.pairing = RopePairing::kHalves;
  checkpoint.local_rope = {RopePairing::kHalves, 100, 1, {}};
  checkpoint.activation = Activation::kGeluTanh;
  checkpoint.scales = {.embedding = 3, .attention = 0.1F, .residual = 0.4F, .logit_divisor = 2};
  checkpoint.gain_offset = 0.5F;
  checkpoint.layers[0].config = {LayerRope::kLocal, 37};
  checkpoint.layers[2].config = {LayerRope::kNone, 5};
  return checkpoint;
}

// LFM2's kind, with convolutions in place of most of the attention.
inline Checkpoint MakeHybrid(TensorType type = TensorType::kF32) {
  return MakeRandomCheckpoint({.shape = {96, 32, 6, 2, 1, 48, 40, 512},
                               .type = type,
                               .optional = kHeadNorms,
                               .convolutions = {0, 1, 3, 5}});
}

// Calls check(options) for every kernel set and KV type.
template <class Check>
void ForEachCache(const Check& check) {
  for (const Kernels* kernels : AvailableKernels()) {
    for (const KvType kv : {KvType::kF32, KvType::kQ8}) {
      SCOPED_TRACE(testing::Message() << kernels->name << ", " << NameOf(kv));
      check(RunOptions{.threads = 1, .kernels = kernels, .kv = kv});
    }
  }
}

inline std::vector<float> LogitsAfter(Session& session, std::span<const Token> tokens) {
  const std::span<const float> logits = session.Eval(tokens);
  return {logits.begin(), logits.end()};
}

// The logits after one more token, which is then taken back.
inline std::vector<float> Probe(Session& session) {
  std::vector<float> logits = LogitsAfter(session, std::vector<Token>{7});
  session.Truncate(session.tokens().size() - 1);
  return logits;
}

// The largest difference, as a share of the largest expected magnitude.
inline double RelativeError(std::span<const float> logits, const ReferenceModel::Vector& expected) {
  ReferenceModel::Vector difference = expected;
  for (size_t i = 0; i < logits.size(); ++i) difference[i] -= logits[i];
  return std::abs(difference).max() / std::abs(expected).max();
}

}  // namespace ullm

#endif  // TESTS_MODEL_FIXTURES_H_
