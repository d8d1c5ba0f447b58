// The commands of the ullm program. Each has a file of its own, with one function that is declared
// here, as in `Command InfoCommand();`, and listed in main.cpp.
#ifndef TOOLS_ULLM_COMMANDS_COMMANDS_H_
#define TOOLS_ULLM_COMMANDS_COMMANDS_H_

#include "tools/console/options.h"
#include "ullm/base/json.h"

namespace ullm::cli {

struct Command {
  Syntax syntax;                  // Its name is "ullm " and the command's word.
  void (*run)(const Arguments&);  // Fails by throwing.
};

Command RunCommand();
Command ChatCommand();
Command ServeCommand();
Command PerplexityCommand();
Command TokenizeCommand();
Command ConvertCommand();
Command InfoCommand();
Command BenchCommand();
Command SelftestCommand();
Command ReportCommand();

// The self-test: the count "passed", and a list of "failures". If `shown`, each check is printed.
json::Value CheckKernels(bool shown);

// spellings.cpp: what users of llama2.c, llama.cpp, ollama and the original ullm type.
std::span<const Alias> OptionAliases();

// What to use in place of another program's command. Empty if `word` is not one.
std::string_view AdviceForCommand(std::string_view word);

// Each returns our words, the command first, for a command line that has no command.
std::vector<std::string> FromLlama2c(Words words);       // MODEL [-m generate|chat] [flags]
std::vector<std::string> FromOriginalUllm(Words words);  // -c MODEL -t TOKENIZER -p PROMPT

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_COMMANDS_H_
