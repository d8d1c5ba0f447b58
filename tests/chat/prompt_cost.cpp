// usage: prompt_cost MODEL TRANSCRIPT CONTEXT TIMES
//
// Makes the prompt for a conversation that many times, for tools/measure/prompt_cost.py to price.

#include <cstdio>

#include "ullm/chat/request.h"
#include "ullm/chat/template.h"
#include "ullm/formats/load.h"

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  const ullm::Vocabulary vocabulary = ullm::LoadVocabulary(argv[1]);
  const ullm::Tokenizer tokenizer(vocabulary);
  const ullm::Request request = {.messages = ullm::LoadTranscript(argv[2]).messages};
  ullm::PromptTokens prompt;
  for (int i = 0; i < std::stoi(argv[4]); ++i) {
    prompt = ullm::Prompt(tokenizer, request, std::stoul(argv[3]));
  }
  std::printf("%zu tokens, %zu turns dropped", prompt.tokens.size(), prompt.forgotten_turns);
}
