// usage: ullm_speedup MODEL TOKENS [DRAFT] < requests
//
// The program behind tools/measure/chat_speed.py. It replies to each request, which ends in a NUL,
// guessing as a G5 would. For each it prints the tokens and the passes after the first token, and
// their cost where a pass with no guesses costs 1.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "ullm/engine/engine.h"

namespace ullm {
namespace {

// Has the G5 cost model print its totals so far.
void MarkCost() { getppid(); }

std::shared_ptr<const LoadedModel> Open(const char* path) {
  return std::make_shared<LoadedModel>(LoadCheckpoint(path));
}

void Measure(Engine& engine, size_t tokens) {
  Request request = {.sampling = kChatSampling, .stop = {.max_tokens = tokens}};
  request.sampling.seed = 1;
  for (std::string message; std::getline(std::cin, message, '\0');) {
    request.messages = {{kUserRole, message}};
    const auto generation = engine.Start(request);
    while (generation->unread() > 0) generation->Next();
    const double before = engine.speculator().spent();
    MarkCost();
    while (!generation->done()) generation->Next();
    MarkCost();
    std::printf("reply: %zu %zu %.3f\n", generation->outcome().generation.tokens,
                generation->outcome().passes, engine.speculator().spent() - before);
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace ullm

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) return 2;
  setenv("ULLM_G5_COSTS", "1", 1);
  ullm::Engine engine(ullm::Open(argv[1]),
                      {.context = 512, .threads = 1, .kernels = nullptr, .kv = {}},
                      {.model = argc == 4 ? ullm::Open(argv[3]) : nullptr});
  ullm::Measure(engine, std::stoul(argv[2]));
}
