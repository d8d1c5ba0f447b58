// usage: ullm_speedup MODEL [DRAFT]
//
// Replies to a few requests on this machine, guessing as a G5 would, and prices the passes at a
// G5's modelled costs. A model of any size can be measured so, which emulation is too slow for.

#include <cstdio>

#include "ullm/chat/layout.h"
#include "ullm/engine/loaded_model.h"
#include "ullm/generate/generator.h"
#include "ullm/generate/sampler.h"

namespace ullm {
namespace {

struct Job {
  const char* kind;
  const char* message;
};

constexpr Job kJobs[] = {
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

void Measure(const LoadedModel& target, const LoadedModel* draft, const Job& job) {
  const SessionOptions options = {.context = 512, .threads = 1, .kernels = nullptr, .kv = {}};
  std::vector<std::unique_ptr<Drafter>> drafters;
  drafters.push_back(MakeContextDrafter());
  if (draft != nullptr) drafters.push_back(MakeModelDrafter(draft->model, target.model, options));
  const PassCost g5(target.model.checkpoint(), /*timed=*/false);
  Speculator speculator(std::move(drafters), kDefaultDraftTokens, g5);

  Session session(target.model, options);
  SamplerOptions sampling = kChatSampling;
  sampling.seed = 1;
  Sampler sampler(sampling, session.kernels());
  const ChatLayout layout(target.tokenizer, {}, 0);
  const Request request = {sampler, {.max_tokens = 100, .texts = {}}};
  Generator generator(session, target.tokenizer, speculator, request, layout.reply_format(), false);
  generator.Continue(layout.Render(std::vector<Message>{{"user", job.message}}));
  const Outcome outcome = std::move(generator).Finish();

  std::printf("%-10s %3zu tokens in %3zu passes: %.2f times as fast\n", job.kind,
              outcome.generation.tokens, outcome.passes,
              static_cast<double>(outcome.generation.tokens) / speculator.spent());
}

}  // namespace
}  // namespace ullm

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) return 2;
  const auto target = ullm::LoadModel(argv[1]);
  const auto draft = argc == 3 ? ullm::LoadModel(argv[2]) : nullptr;
  for (const ullm::Job& job : ullm::kJobs) ullm::Measure(*target, draft.get(), job);
}
