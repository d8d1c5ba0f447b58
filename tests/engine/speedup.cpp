// usage: ullm_speedup MODEL [DRAFT]
//
// Replies to a few requests on this machine, guessing as a G5 would, and prices the passes at a
// G5's modelled costs. A model of any size can be measured so, which emulation is too slow for.

#include <cstdio>

#include "ullm/engine/engine.h"

namespace ullm {
namespace {

struct Case {
  const char* kind;
  const char* message;
};

constexpr Case kCases[] = {
    {"question", "Why is the sky blue?"},
    {"question", "What should I see on a first trip to Rome?"},
    {"question", "How does a refrigerator work?"},
    {"question", "Give me some advice on learning to cook."},
    {"paragraph",
     "Correct the spelling in this paragraph, and change nothing else:\n\nThe old lighthouse stood "
     "at the end of a narow spit of sand, and every evning the keeper climbed its ninety steps to "
     "light the lamp. In winter the wind was so strong that he had to hold the rail with both "
     "hands. Nobody from the vilage came to visit him, but he did not mind, becuase the ships went "
     "safely past."},
    {"function",
     "Rename the variable `t` to `total` in this function, and show the result:\n\n"
     "def average_price(orders):\n    t = 0\n    count = 0\n    for order in orders:\n"
     "        if order.status != \"cancelled\":\n            t += order.price * order.quantity\n"
     "            count += order.quantity\n    if count == 0:\n        return None\n"
     "    return t / count\n"},
};

void Measure(const LoadedModel& target, const LoadedModel* draft, const Case& request) {
  const RunOptions options = {.context = 512, .threads = 1, .kernels = nullptr, .kv = {}};
  std::vector<std::unique_ptr<Drafter>> drafters;
  drafters.push_back(MakeContextDrafter());
  if (draft != nullptr) drafters.push_back(MakeModelDrafter(draft->model, target.model, options));
  const PassCost g5(target.model.checkpoint(), /*timed=*/false);
  Speculator speculator(std::move(drafters), kDefaultDraftTokens, g5);

  Transformer transformer(target.model, options);
  KvCache cache = transformer.NewCache();
  SamplerOptions sampling = kChatSampling;
  sampling.seed = 1;
  Generation generation(
      transformer, cache, target.tokenizer, speculator,
      Prompt(target.tokenizer, {{{"user", request.message}}}, options.context),
      {.sampling = sampling, .stop = {.max_tokens = 100}, .penalizes_prompt = false});
  while (!generation.done()) generation.Next();
  const Outcome& outcome = generation.outcome();

  std::printf("%-10s %3zu tokens in %3zu passes: %.2f times as fast\n", request.kind,
              outcome.generation.tokens, outcome.passes,
              static_cast<double>(outcome.generation.tokens) / speculator.spent());
}

}  // namespace
}  // namespace ullm

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) return 2;
  const auto target = ullm::LoadModel(argv[1]);
  const auto draft = argc == 3 ? ullm::LoadModel(argv[2]) : nullptr;
  for (const ullm::Case& request : ullm::kCases) ullm::Measure(*target, draft.get(), request);
}
