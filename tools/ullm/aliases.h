// What users of llama.cpp and ollama type, and what it is called here.
#ifndef TOOLS_ULLM_ALIASES_H_
#define TOOLS_ULLM_ALIASES_H_

#include <span>
#include <string_view>

#include "tools/console/options.h"

namespace ullm::cli {

std::span<const Alias> OptionAliases();

// What to use in place of another program's command. Empty if `word` is not one.
std::string_view AdviceForCommand(std::string_view word);

// An Error that gives our command line for llama-cli's, if `words` has its "-m MODEL".
void RefuseLlamaCliSyntax(Words words);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_ALIASES_H_
