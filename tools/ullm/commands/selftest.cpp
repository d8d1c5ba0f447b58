// ullm selftest: shows, on the machine itself, that every kernel set computes what it should.

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tools/console/console.h"
#include "tools/ullm/commands/commands.h"
#include "ullm/model/matmul.h"
#include "ullm/model/random_checkpoint.h"
#include "ullm/model/transformer.h"
#include "ullm/tensor/type.h"

namespace ullm::cli {
namespace {

using Numbers = std::vector<float>;

// Hears of each check, which has passed if `error` is at most `limit`.
using Judge =
    std::function<void(std::string_view set, const std::string& what, double error, double limit)>;

// The largest difference, as a share of the largest expected number. NaN counts as infinite.
double Disagreement(const Numbers& actual, const Numbers& expected) {
  double difference = 0;
  double size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (actual.size() != expected.size() || !std::isfinite(actual[i])) return INFINITY;
    difference = std::max<double>(difference, std::abs(actual[i] - expected[i]));
    size = std::max<double>(size, std::abs(expected[i]));
  }
  return difference / size;
}

constexpr size_t kTokens = 5, kRows = 35, kColumns = 512;

Numbers Multiply(const Kernels& kernels, const Matrix& matrix, const Activations& inputs,
                 size_t batch) {
  const ThreadPool pool(kernels, 1, ProductScratchBytes(kColumns));
  MatMul matmul(pool, kTokens, kColumns);
  const Activations outputs(kTokens, kRows);
  for (size_t t = 0; t < kTokens; t += batch) {
    matmul.Project(inputs, {t, t + batch}, {{&matrix, &outputs}}, t);
  }
  Numbers all;
  for (size_t t = 0; t < kTokens; ++t) all.insert(all.end(), outputs[t], outputs[t] + kRows);
  return all;
}

Numbers MultiplyInDoubles(const Matrix& matrix, const Activations& inputs) {
  Numbers all(kTokens * kRows);
  Numbers weights(kColumns);
  for (size_t row = 0; row < kRows; ++row) {
    DecodeRow(matrix, row, weights);
    for (size_t t = 0; t < kTokens; ++t) {
      double sum = 0;
      for (size_t i = 0; i < kColumns; ++i) sum += double{weights[i]} * inputs[t][i];
      all[t * kRows + row] = static_cast<float>(sum);
    }
  }
  return all;
}

// The logits after a prompt and after a few more tokens, and what the sampler's kernels make of
// them.
Numbers RunModel(const Model& model, const Kernels& kernels, KvType kv, int threads) {
  Transformer transformer(model, {.threads = threads, .kernels = &kernels, .kv = kv});
  KvCache cache = transformer.NewCache();
  Numbers all;
  for (const size_t count : {37, 1, 1, 1}) {
    const auto logits =
        transformer.Eval(cache, MakeRandomTokens(model.shape(), count, cache.size()));
    all.insert(all.end(), logits.begin(), logits.end());

    Numbers shares(logits.size());
    kernels.softmax(logits.data(), logits.size(), 0.8F, shares.data());
    std::vector<uint32_t> kept(logits.size());
    const size_t best = kernels.argmax(shares.data(), shares.size());
    kept.resize(kernels.select(shares.data(), shares.size(), shares[best], kept.data()));
    all.insert(all.end(), shares.begin(), shares.end());
    all.push_back(kept.empty() ? NAN : logits[kept.front()]);
  }
  return all;
}

// One token at a time is compared with sums of doubles. A batch must then give the same bits. The
// matrix starts between vectors, and has rows left over.
void CheckProducts(const Judge& judge) {
  constexpr size_t kMisalignment = 4;  // At 2 or 6, some types would be decoded to floats.
  // Whole numbers with 127 in every block lose nothing when they are rounded to 8 bits.
  Noise noise(1);
  const Activations inputs(kTokens, kColumns);
  for (size_t t = 0; t < kTokens; ++t) {
    for (size_t i = 0; i < kColumns; ++i) {
      inputs[t][i] = i % kInputBlockValues == t ? 127 : static_cast<float>(noise.Below(255)) - 127;
    }
  }
  for (const TypeInfo& info : AllTypes()) {
    for (const Kernels* kernels : AvailableKernels()) {
      double error = 0;
      double batch_error = 0;
      for (const ByteOrder order : {ByteOrder::kLittle, ByteOrder::kBig}) {
        const Matrix shape = {
            .type = info.type, .order = order, .rows = kRows, .columns = kColumns, .group = 64};
        const Buffer<std::byte> storage(kMisalignment + RandomMatrixBytes(shape));
        const Matrix matrix =
            MakeRandomMatrix(shape, 1, noise, storage.span().subspan(kMisalignment));
        if (NeedsDecoding(matrix)) Fail(Fault::kNumeric, "the {} kernel is untested", info.name);
        const Numbers alone = Multiply(*kernels, matrix, inputs, 1);
        error = std::max(error, Disagreement(alone, MultiplyInDoubles(matrix, inputs)));
        batch_error =
            std::max(batch_error, Disagreement(Multiply(*kernels, matrix, inputs, kTokens), alone));
      }
      judge(kernels->name, Format("{} products, both byte orders, against doubles", info.name),
            error, 1e-5);
      judge(kernels->name, Format("{} products, a batch against single tokens", info.name),
            batch_error, 0);
    }
  }
}

// Between them, the two activations' models use every kernel that is not a product.
Model MakeModel(Activation activation) {
  Checkpoint checkpoint = MakeRandomCheckpoint({.shape = {.dim = 132,
                                                          .hidden = 170,
                                                          .layers = 2,
                                                          .heads = 6,
                                                          .kv_heads = 2,
                                                          .head_size = 22,
                                                          .vocab = 500,
                                                          .context = 64}});
  checkpoint.activation = activation;
  checkpoint.layers.back().config.window = 21;
  if (activation == Activation::kGeluTanh) checkpoint.scales.residual = 0.75F;
  return Model(std::move(checkpoint));
}

void CheckModel(const Judge& judge, Activation activation, KvType kv) {
  const Model model = MakeModel(activation);
  const Kernels& scalar = *AvailableKernels().back();
  const int threads = std::max(2, platform::CpuCount());
  const std::string what =
      Format("a {} model, {} cache", activation == Activation::kSilu ? "SiLU" : "GELU", NameOf(kv));
  const Numbers expected = RunModel(model, scalar, kv, 1);
  for (const Kernels* kernels : AvailableKernels()) {
    const Numbers alone = kernels == &scalar ? expected : RunModel(model, *kernels, kv, 1);
    if (kernels != &scalar) {
      // Sets that differ in the last bit now and then round a cached byte differently.
      const double limit = kv == KvType::kQ8 ? 1e-2 : 1e-4;
      judge(kernels->name, what + ", against scalar", Disagreement(alone, expected), limit);
    }
    judge(kernels->name, Format("{}, {} threads against one", what, threads),
          Disagreement(RunModel(model, *kernels, kv, threads), alone), 0);
  }
}

void Selftest(const Arguments& /*arguments*/) {
  Print(Format("{} on {}, {}\n", Version("ullm"), platform::CpuName(), platform::SystemName()));
  Print(Format("{:7} {:7} {:54} {}\n", "", "kernels", "check", "error"));
  const json::Value tally = CheckKernels(/*shown=*/true);
  Print(Format("{} passed, {} failed\n", tally["passed"].get<int>(), tally["failures"].size()));
  if (tally["failures"].empty()) return;
  Fail(Fault::kNumeric,
       "the self-test failed; please report its output, and meanwhile choose a set that passed "
       "with --kernels");
}

}  // namespace

json::Value CheckKernels(bool shown) {
  int passed = 0;
  std::vector<std::string> failures;
  const Judge judge = [&](std::string_view set, const std::string& what, double error,
                          double limit) {
    const bool ok = error <= limit;
    if (ok) ++passed;
    if (!ok) failures.push_back(Format("{}: {}: error {:.0e}", set, what, error));
    if (shown) Print(Format("{:7} {:7} {:54} {:.0e}\n", ok ? "ok" : "FAILED", set, what, error));
  };
  CheckProducts(judge);
  CheckModel(judge, Activation::kSilu, KvType::kF32);
  CheckModel(judge, Activation::kGeluTanh, KvType::kF32);
  CheckModel(judge, Activation::kSilu, KvType::kQ8);
  return {{"passed", passed}, {"failures", failures}};
}

Command SelftestCommand() {
  return {{"ullm selftest", "Check every kernel set that this CPU has", {}, {}}, Selftest};
}

}  // namespace ullm::cli
