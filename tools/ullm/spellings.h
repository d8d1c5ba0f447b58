// What users of llama2.c, llama.cpp, ollama and the original ullm type, and what it is called here.
#ifndef TOOLS_ULLM_SPELLINGS_H_
#define TOOLS_ULLM_SPELLINGS_H_

#include "tools/console/options.h"

namespace ullm::cli {

std::span<const Alias> OptionAliases();

// What to use in place of another program's command. Empty if `word` is not one.
std::string_view AdviceForCommand(std::string_view word);

// Each returns our words, the command first, for a command line that has no command.
std::vector<std::string> FromLlama2c(Words words);       // MODEL [-m generate|chat] [flags]
std::vector<std::string> FromOriginalUllm(Words words);  // -c MODEL -t TOKENIZER -p PROMPT

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_SPELLINGS_H_
