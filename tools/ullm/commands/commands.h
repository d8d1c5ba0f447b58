// The commands of the ullm program. Each has a file of its own, with one function that is declared
// here, as in `Command InfoCommand();`, and listed in main.cpp.
#ifndef TOOLS_ULLM_COMMANDS_COMMANDS_H_
#define TOOLS_ULLM_COMMANDS_COMMANDS_H_

#include <functional>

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
Command ReportCommand();

// The self-test. It tells `judge` of each check, which has passed if `error` is at most `limit`.
using Judge =
    std::function<void(std::string_view set, const std::string& what, double error, double limit)>;
void CheckKernels(const Judge& judge);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_COMMANDS_H_
