// For tests: ullm_logits MODEL KERNELS f32|q8 ID... writes the logits after every id to standard
// output, as little-endian floats. KERNELS may be "all", for each set that the CPU has in turn.

#include <algorithm>
#include <charconv>
#include <string>
#include <vector>

#include "tests/support/session.h"
#include "tools/console/console.h"
#include "tools/console/options.h"
#include "ullm/base/bytes.h"
#include "ullm/base/error.h"
#include "ullm/formats/load.h"

namespace ullm::cli {
namespace {

void PrintLogits(std::span<const float> logits) {
  Writer writer(ByteOrder::kLittle);
  for (const float logit : logits) writer.Write(logit);
  Print(AsText(writer.bytes()));
}

void Main(Words words) {
  if (words.size() < 4) Fail(Fault::kArgument, "usage: ullm_logits MODEL KERNELS f32|q8 ID...");
  LoadOptions load;
  load.needs_vocabulary = false;
  const Model model(LoadCheckpoint(words[0], load));

  std::vector<const Kernels*> sets(AvailableKernels().begin(), AvailableKernels().end());
  if (words[1] != "all") sets = {&ChooseKernels(words[1])};
  const std::optional<KvType> kv = ChooseKvType(words[2]);
  std::vector<Token> tokens;
  for (const std::string& word : words.subspan(3)) {
    std::from_chars(word.data(), word.data() + word.size(), tokens.emplace_back(kNoToken));
  }

  for (const Kernels* kernels : sets) {
    // A prompt and generation take different paths, so the last few tokens go one by one.
    Session session(model, {.context = tokens.size(), .threads = 1, .kernels = kernels, .kv = kv});
    const size_t batched = tokens.size() - std::min<size_t>(tokens.size() - 1, 4);
    session.EvalEach(std::span(tokens).first(batched),
                     [](size_t /*index*/, std::span<const float> logits) { PrintLogits(logits); });
    for (const Token& token : std::span(tokens).subspan(batched)) {
      PrintLogits(session.Eval({&token, 1}));
    }
  }
}

}  // namespace
}  // namespace ullm::cli

int main(int argc, char** argv) { return ullm::cli::RunProgram(argc, argv, ullm::cli::Main); }
