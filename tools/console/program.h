// Start-up, and the mapping of errors to exit statuses.
#ifndef TOOLS_CONSOLE_PROGRAM_H_
#define TOOLS_CONSOLE_PROGRAM_H_

#include <span>
#include <string>

namespace ullm::cli {

// The command line, without the program's name.
using Words = std::span<const std::string>;

// Runs `body`, and returns the exit status. Whatever it throws becomes one line on standard error
// and status 1, or 2 for Fault::kArgument, which is a wrong command line.
int RunProgram(int argc, char** argv, void (*body)(Words));

// Call before mapping `path`: if the file then shrinks, the program says so instead of crashing.
void ExitIfFileShrinks(const std::string& path);

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_PROGRAM_H_
