// The ullm program: finds the command that was asked for, and runs it.

#include <algorithm>
#include <string>
#include <vector>

#include "tools/console/console.h"
#include "tools/console/options.h"
#include "tools/ullm/aliases.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/remedy.h"
#include "tools/ullm/legacy_syntax.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"

namespace ullm::cli {
namespace {

using Commands = std::vector<Command>;

// In the order of --help.
Commands AllCommands() {
  Commands commands;
  commands.push_back(RunCommand());
  commands.push_back(ChatCommand());
  commands.push_back(ServeCommand());
  commands.push_back(PerplexityCommand());
  commands.push_back(TokenizeCommand());
  commands.push_back(ConvertCommand());
  commands.push_back(InfoCommand());
  commands.push_back(BenchCommand());
  commands.push_back(SelftestCommand());
  return commands;
}

std::string_view WordOf(const Command& command) {
  return command.syntax.name.substr(command.syntax.name.find(' ') + 1);
}

std::string Overview(const Commands& commands) {
  std::string text =
      "Usage: ullm COMMAND [MODEL] [OPTIONS]\n\n"
      "Runs Llama models. MODEL is a GGUF file, a llama2.c checkpoint or a Hugging\n"
      "Face folder, as downloaded.\n\nCommands:\n";
  for (const Command& command : commands) {
    text += Format("  {:12}{}\n", WordOf(command), command.syntax.summary);
  }
  return text +
         "\n'ullm COMMAND --help' lists a command's options; 'ullm --version' gives the\n"
         "version. Two older spellings work too:\n"
         "  ullm MODEL [-m generate|chat] [OPTIONS]     as in llama2.c\n"
         "  ullm -c MODEL -t TOKENIZER -p PROMPT        as in the original ullm\n";
}

[[noreturn]] void RefuseCommand(const Commands& commands, std::string_view word) {
  std::vector<std::string_view> known;
  for (const Command& command : commands) known.push_back(WordOf(command));
  if (const std::string_view advice = AdviceForCommand(word); !advice.empty()) {
    Fail(Fault::kArgument, "unknown command {}; {}", Quote(word), advice);
  }
  if (const std::string meant = Suggest(word, known); !meant.empty()) {
    Fail(Fault::kArgument, "unknown command {}; did you mean '{}'?", Quote(word), meant);
  }
  Fail(Fault::kArgument, "{} is neither a command nor a file; see 'ullm --help'", Quote(word));
}

const Command* FindCommand(const Commands& commands, std::string_view word) {
  const auto found = std::ranges::find(commands, word, WordOf);
  return found == commands.end() ? nullptr : &*found;
}

void Dispatch(const Commands& commands, Words words) {
  const Command* command = FindCommand(commands, words[0]);
  if (command == nullptr) RefuseCommand(commands, words[0]);
  const Arguments arguments(command->syntax, words.subspan(1), OptionAliases());
  if (arguments.wants_help()) return Print(HelpText(command->syntax));
  try {
    command->run(arguments);
  } catch (const Error& error) {
    throw Error(error.fault(), WithRemedy(error));
  }
}

bool LooksLikePath(const std::string& word) {
  return word.find_first_of("./") != std::string::npos || Exists(word);
}

void Main(Words words) {
  const Commands commands = AllCommands();
  if (words.empty()) {
    PrintStatus(Overview(commands));
    Fail(Fault::kArgument, "give a command, as in: ullm chat MODEL");
  }
  const std::string& first = words[0];
  if (first == "--version") return Print("ullm " ULLM_VERSION "\n");
  if (first == "help" || first == "--help" || first == "-h") {
    if (words.size() == 1) return Print(Overview(commands));
    return Dispatch(commands, std::vector<std::string>{words[1], "--help"});
  }
  if (first.starts_with('-')) {
    RefuseLlamaCliSyntax(words);
    return Dispatch(commands, FromOriginalUllm(words));
  }
  if (FindCommand(commands, first) == nullptr && LooksLikePath(first)) {
    return Dispatch(commands, FromLlama2c(words));
  }
  Dispatch(commands, words);
}

}  // namespace
}  // namespace ullm::cli

int main(int argc, char** argv) { return ullm::cli::RunProgram(argc, argv, ullm::cli::Main); }
