// A program's start and its command line. A command's syntax is a table, which drives the parser,
// --help and the man page.
#ifndef TOOLS_CONSOLE_OPTIONS_H_
#define TOOLS_CONSOLE_OPTIONS_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ullm::cli {

// The command line, without the program's name.
using Words = std::span<const std::string>;

// Runs `body`, and returns the exit status. Whatever it throws becomes one line on standard error
// and status 1, or 2 for Fault::kArgument, which is a wrong command line.
int RunProgram(int argc, char** argv, void (*body)(Words));

std::string ShellWord(std::string_view word);  // Quoted if need be, for a command that we suggest.

const char* Commit();  // Of the source, or "unknown". cmake/Commit.cmake writes this function.
std::string Version(std::string_view program);  // "ullm 1.1.0 (8259f7a)"

// Call before mapping `path`: if the file then shrinks, the program says so instead of crashing.
void ExitIfFileShrinks(const std::string& path);

// The words of `known` that `typed` most likely abbreviates or misspells, joined by " or ". Empty
// if none is close.
std::string Suggest(std::string_view typed, std::span<const std::string_view> known);

struct Option {
  std::string_view letter;  // "-t", or empty.
  std::string_view name;    // "--temperature"
  std::string_view value;   // What it takes, as --help names it; empty for a switch.
  std::string_view help;    // A newline continues it; lines of 52 letters fit 80 columns.
  std::optional<float> fallback = std::nullopt;  // A default for --help to add.
};

struct OptionGroup {
  std::string_view title;
  std::vector<Option> options;
};

struct Syntax {
  std::string_view name;     // As it is typed: "ullm convert".
  std::string_view summary;  // One line.
  // {"MODEL", "OUT.gguf"}. "[MODEL]" may be left out, and "[MODEL...]" may also be repeated.
  std::vector<std::string_view> operands;
  std::vector<OptionGroup> groups;
  std::string_view extra_operand_hint = "text with spaces needs quotes";
};

// Another program's spelling of an option. It applies to a command that has no such flag itself.
struct Alias {
  std::string_view flags;        // Separated by spaces.
  std::string_view name;         // The command's option for the same thing, if there is one.
  std::string_view advice = {};  // If set, the flag is refused with this instead of accepted.
};

std::string HelpText(const Syntax& syntax);
std::string ManSection(const Syntax& syntax);  // The same, in roff.

// The option that `flag` or an accepted alias names, or null.
const Option* FindOption(const Syntax& syntax, std::string_view flag,
                         std::span<const Alias> aliases = {});

// A command line, parsed. Every mistake in it is an Error with Fault::kArgument. An option takes
// its value as the next word or after "=", and "--" ends the options. The getters are empty for an
// option that was not typed; of one typed twice, the last counts.
class Arguments {
 public:
  Arguments(const Syntax& syntax, Words words, std::span<const Alias> aliases = {});

  // -h or --help was typed, so the rest has not been checked.
  bool wants_help() const { return wants_help_; }
  const std::vector<std::string>& operands() const { return operands_; }

  bool Has(const Option& option) const { return Find(option) != nullptr; }
  bool HasLetter(const Option& option) const {
    return Has(option) && Find(option)->spelling == option.letter;
  }
  std::optional<std::string> Text(const Option& option) const;
  std::vector<std::string> Texts(const Option& option) const;  // Each time that it was typed.

  template <class Integer>
  std::optional<Integer> Whole(const Option& option, Integer least = 0,
                               Integer most = std::numeric_limits<Integer>::max()) const {
    const Typed* typed = Find(option);
    if (typed == nullptr) return std::nullopt;
    return static_cast<Integer>(ParseWhole(*typed, least, most));
  }

  // Whole numbers, separated by commas.
  std::vector<size_t> List(const Option& option, size_t most) const;

  std::optional<float> Real(const Option& option, float least,
                            float most = std::numeric_limits<float>::max()) const;

  // The value's index in `choices`.
  std::optional<size_t> Choice(const Option& option,
                               const std::vector<std::string_view>& choices) const;

  void RefuseTogether(const Option& a, const Option& b) const;

 private:
  struct Typed {
    std::string_view name;
    std::string spelling;
    std::string value;
  };

  // Returns how many words the option at the front of `words` took.
  size_t TakeOption(const Syntax& syntax, std::span<const Alias> aliases, Words words);
  const Typed* Find(const Option& option) const;
  static uint64_t ParseWhole(const Typed& typed, uint64_t least, uint64_t most);

  std::vector<std::string> operands_;
  std::vector<Typed> typed_;
  bool wants_help_ = false;
};

}  // namespace ullm::cli

#endif  // TOOLS_CONSOLE_OPTIONS_H_
