// usage: ullm_speedup MODEL TOKENS [DRAFT] < requests
//
// The program behind tools/measure/chat_speed.py. It replies to each request, which ends in a NUL,
// guessing as a G5 would. For each it prints the tokens and the passes after the first token, and
// their cost where a pass with no guesses costs 1.

#include <unistd.h>

#include <cstdio>
#include <iostream>

#include "ullm/engine/engine.h"

namespace ullm {
namespace {

// Has the G5 cost model print its totals so far.
void MarkCost() { getppid(); }

void Measure(const LoadedModel& target, const LoadedModel* draft, size_t tokens) {
  const RunOptions options = {.context = 512, .threads = 1, .kernels = nullptr, .kv = {}};
  const Checkpoint& checkpoint = target.model.checkpoint();
  std::vector drafters = {MakePhraseDrafter({}, checkpoint.shape.vocab)};
  if (checkpoint.acceleration.phrase_count() > 0) {
    drafters.push_back(MakePhraseDrafter(checkpoint.acceleration, checkpoint.shape.vocab));
  }
  if (draft != nullptr) drafters.push_back(MakeModelDrafter(draft->model, target.model, options));
  Speculator speculator(std::move(drafters), kDefaultDraftTokens, {checkpoint, /*timed=*/false});
  Transformer transformer(target.model, options);
  KvCache cache = transformer.NewCache();
  SamplerOptions sampling = kChatSampling;
  sampling.seed = 1;

  for (std::string message; std::getline(std::cin, message, '\0');) {
    Generation generation(
        transformer, cache, target.tokenizer, speculator,
        Prompt(target.tokenizer, {{{"user", message}}}, options.context),
        {.sampling = sampling, .stop = {.max_tokens = tokens}, .penalizes_prompt = false});
    while (generation.unread() > 0) generation.Next();
    const double before = speculator.spent();
    MarkCost();
    while (!generation.done()) generation.Next();
    MarkCost();
    std::printf("reply: %zu %zu %.3f\n", generation.outcome().generation.tokens,
                generation.outcome().passes, speculator.spent() - before);
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace ullm

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) return 2;
  const ullm::LoadedModel target(ullm::LoadCheckpoint(argv[1]));
  std::optional<ullm::LoadedModel> draft;
  if (argc == 4) draft.emplace(ullm::LoadCheckpoint(argv[3]));
  ullm::Measure(target, draft ? &*draft : nullptr, std::stoul(argv[2]));
}
