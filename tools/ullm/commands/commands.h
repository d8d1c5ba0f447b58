// The commands of the ullm program. Each has a file of its own, with one function that is declared
// here, as in `Command InfoCommand();`, and listed in main.cpp.
#ifndef TOOLS_ULLM_COMMANDS_COMMANDS_H_
#define TOOLS_ULLM_COMMANDS_COMMANDS_H_

#include "tools/console/options.h"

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

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_COMMANDS_H_
