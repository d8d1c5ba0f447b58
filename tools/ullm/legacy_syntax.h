// The command lines of llama2.c and of the original ullm, which have no command word.
#ifndef TOOLS_ULLM_LEGACY_SYNTAX_H_
#define TOOLS_ULLM_LEGACY_SYNTAX_H_

#include <string>
#include <vector>

#include "tools/console/options.h"

namespace ullm::cli {

// Each returns today's words for the same request, the command first.

// MODEL [-m generate|chat] [flags]
std::vector<std::string> FromLlama2c(Words words);

// -c MODEL -t TOKENIZER -p PROMPT
std::vector<std::string> FromOriginalUllm(Words words);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_LEGACY_SYNTAX_H_
