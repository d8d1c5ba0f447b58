#include "tools/console/options.h"

#include <algorithm>
#include <new>
#include <numeric>

#include "platform/platform.h"
#include "tools/console/console.h"
#include "ullm/base/error.h"
#include "ullm/base/utf8.h"

namespace ullm::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongCommandLine = 2;

// The next file opened would take a closed stream's number, and get what was meant for the stream.
// /dev/null, opened read-only, holds the number, and writes to it still fail.
void HoldClosedStreams() {
  for (const platform::Handle stream :
       {platform::kStandardInput, platform::kStandardOutput, platform::kStandardError}) {
    try {
      platform::Status(stream);
    } catch (const platform::SystemError&) {
      platform::OpenForReading("/dev/null");
    }
  }
}

// Insertions, deletions, replacements and swaps of neighbours each cost one.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    const std::vector<size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replacement = a[i - 1] == b[j - 1] ? 0 : 1;
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + replacement});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string_view WithoutSigils(std::string_view word) {
  return word.substr(std::min(word.find_first_not_of("-/"), word.size()));
}

constexpr size_t kHelpColumn = 27;

std::string Flags(const Option& option) {
  return Format("{}{}{}{}{}", option.letter, option.letter.empty() ? "" : ", ", option.name,
                option.value.empty() ? "" : " ", option.value);
}

std::string Help(const Option& option) {
  return std::string(option.help) +
         (option.fallback ? Format(" (default {})", *option.fallback) : "");
}

std::string HelpEntry(const Option& option) {
  std::string entry =
      Format("{:{}} ", (option.letter.empty() ? "      " : "  ") + Flags(option), kHelpColumn - 1);
  for (const char c : Help(option)) {
    entry += c;
    if (c == '\n') entry.append(kHelpColumn, ' ');
  }
  return entry + '\n';
}

// One line of text in which roff finds no request or escape.
std::string Roff(std::string_view text) {
  std::string line = "\\&";
  for (const char c : text) {
    if (c == '-' || c == '\\') line += '\\';
    line += c == '\n' ? ' ' : c;
  }
  return line;
}

std::string UsageLine(const Syntax& syntax) {
  std::string line(syntax.name);
  for (const std::string_view operand : syntax.operands) line += Format(" {}", operand);
  return syntax.groups.empty() ? line : line + " [OPTIONS]";
}

std::vector<const Option*> OptionsOf(const Syntax& syntax) {
  std::vector<const Option*> options;
  for (const OptionGroup& group : syntax.groups) {
    for (const Option& option : group.options) options.push_back(&option);
  }
  return options;
}

const Alias* FindAlias(const Syntax& syntax, std::string_view flag,
                       std::span<const Alias> aliases) {
  for (const Alias& alias : aliases) {
    if (Format(" {} ", alias.flags).find(Format(" {} ", flag)) == std::string::npos) continue;
    if (alias.name.empty() || FindOption(syntax, alias.name) != nullptr) return &alias;
  }
  return nullptr;
}

const Option& LookUp(const Syntax& syntax, std::span<const Alias> aliases, std::string_view flag) {
  if (const Option* option = FindOption(syntax, flag, aliases)) return *option;
  if (const Alias* alias = FindAlias(syntax, flag, aliases)) {
    Fail(Fault::kArgument, "unknown option {}; {}", Quote(flag), alias->advice);
  }
  std::vector<std::string_view> names = {"--help"};
  for (const Option* option : OptionsOf(syntax)) names.push_back(option->name);
  if (const std::string meant = Suggest(flag, names); !meant.empty()) {
    Fail(Fault::kArgument, "unknown option {}; did you mean {}?", Quote(flag), meant);
  }
  Fail(Fault::kArgument, "unknown option {}; see '{} --help'", Quote(flag), syntax.name);
}

void CheckOperands(const Syntax& syntax, const std::vector<std::string>& operands) {
  const std::vector<std::string_view>& wanted = syntax.operands;
  const bool repeats = !wanted.empty() && wanted.back().ends_with("...]");
  if (operands.size() > wanted.size() && !repeats) {
    Fail(Fault::kArgument, "unexpected {} ({}); usage: {}", Quote(operands[wanted.size()]),
         syntax.extra_operand_hint, UsageLine(syntax));
  }
  if (operands.size() < wanted.size() && !wanted[operands.size()].starts_with('[')) {
    Fail(Fault::kArgument, "{} is missing; usage: {}", wanted[operands.size()], UsageLine(syntax));
  }
}

}  // namespace

int RunProgram(int argc, char** argv, void (*body)(Words)) {
  try {
    HoldClosedStreams();
    platform::CleanUpOnSignals();
    body(std::vector<std::string>(argv + std::min(argc, 1), argv + argc));
    return 0;
  } catch (const Error& error) {
    PrintNotice(error.what());
    return error.fault() == Fault::kArgument ? kWrongCommandLine : kFailure;
  } catch (const std::bad_alloc&) {
    PrintNotice("out of memory; close other programs, or use a smaller model or --ctx");
  } catch (const std::exception& error) {
    PrintNotice(error.what());
  }
  return kFailure;
}

std::string ShellWord(std::string_view word) {
  if (!word.empty() && word.find_first_of(" \t\n'\"\\$`&|;<>()*?!#") == std::string_view::npos) {
    return std::string(word);
  }
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

std::string Version(std::string_view program) {
  return Format("{} {} ({})", program, ULLM_VERSION, Commit());
}

void ExitIfFileShrinks(const std::string& path) {
  static std::string message;
  message = Format(
      "ullm: {}: the file shrank or became unreadable while in use; let any copy or download "
      "finish, and try again\n",
      PrintableText(path));
  platform::ExitOnLostMapping(message);
}

std::string Suggest(std::string_view typed, std::span<const std::string_view> known) {
  typed = WithoutSigils(typed);
  std::string best;
  if (typed.size() < 2) return best;
  // Two edits turn a short word into an unrelated one.
  size_t least = typed.size() < 7 ? 1 : 2;
  for (const std::string_view candidate : known) {
    const std::string_view name = WithoutSigils(candidate);
    const size_t distance = name.starts_with(typed) ? 0 : EditDistance(typed, name);
    if (distance > least) continue;
    if (distance < std::exchange(least, distance)) best.clear();
    best.append(best.empty() ? "" : " or ").append(candidate);
  }
  return best;
}

std::string HelpText(const Syntax& syntax) {
  std::string text = Format("Usage: {}\n\n{}\n", UsageLine(syntax), syntax.summary);
  for (const OptionGroup& group : syntax.groups) {
    text += Format("\n{}:\n", group.title);
    for (const Option& option : group.options) text += HelpEntry(option);
  }
  return text;
}

std::string ManSection(const Syntax& syntax) {
  std::string page = Format(".SS {}\n{}.\n", Roff(UsageLine(syntax)), Roff(syntax.summary));
  for (const Option* option : OptionsOf(syntax)) {
    page += Format(".TP\n.B {}\n{}\n", Roff(Flags(*option)), Roff(Help(*option)));
  }
  return page;
}

const Option* FindOption(const Syntax& syntax, std::string_view flag,
                         std::span<const Alias> aliases) {
  for (const Option* option : OptionsOf(syntax)) {
    if (flag == option->name || flag == option->letter) return option;
  }
  const Alias* alias = FindAlias(syntax, flag, aliases);
  return alias != nullptr && alias->advice.empty() ? FindOption(syntax, alias->name) : nullptr;
}

Arguments::Arguments(const Syntax& syntax, Words words, std::span<const Alias> aliases) {
  while (!words.empty()) {
    const std::string& word = words.front();
    if (word == "-h" || word == "--help") {
      wants_help_ = true;
      return;
    }
    if (word == "--") {
      operands_.insert(operands_.end(), words.begin() + 1, words.end());
      break;
    }
    const bool is_option = word.size() > 1 && word.starts_with('-');
    if (!is_option) operands_.push_back(word);
    words = words.subspan(is_option ? TakeOption(syntax, aliases, words) : 1);
  }
  CheckOperands(syntax, operands_);
}

size_t Arguments::TakeOption(const Syntax& syntax, std::span<const Alias> aliases, Words words) {
  const size_t equals = words[0].find('=');
  const std::string flag = words[0].substr(0, equals);
  const Option& option = LookUp(syntax, aliases, flag);
  const bool has_value = equals != std::string::npos;
  if (has_value && option.value.empty()) Fail(Fault::kArgument, "{} takes no value", flag);
  if (has_value || option.value.empty()) {
    typed_.push_back({option.name, flag, has_value ? words[0].substr(equals + 1) : ""});
    return 1;
  }
  if (words.size() < 2) Fail(Fault::kArgument, "{0} needs a value: {0} {1}", flag, option.value);
  typed_.push_back({option.name, flag, words[1]});
  return 2;
}

const Arguments::Typed* Arguments::Find(const Option& option) const {
  const auto last = std::ranges::find(typed_.rbegin(), typed_.rend(), option.name, &Typed::name);
  return last == typed_.rend() ? nullptr : &*last;
}

std::optional<std::string> Arguments::Text(const Option& option) const {
  const Typed* typed = Find(option);
  return typed != nullptr ? std::optional(typed->value) : std::nullopt;
}

std::vector<std::string> Arguments::Texts(const Option& option) const {
  std::vector<std::string> texts;
  for (const Typed& typed : typed_) {
    if (typed.name == option.name) texts.push_back(typed.value);
  }
  return texts;
}

uint64_t Arguments::ParseWhole(const Typed& typed, uint64_t least, uint64_t most) {
  const auto number = ParseNumber<uint64_t>(typed.value);
  if (number && *number >= least && *number <= most) return *number;
  const std::string range =
      number > most ? Format("from {} to {}", least, most) : Format("of {} or more", least);
  Fail(Fault::kArgument, "{} takes a whole number {}, in digits, not {}", typed.spelling, range,
       Quote(typed.value));
}

std::vector<size_t> Arguments::List(const Option& option, size_t most) const {
  std::vector<size_t> numbers;
  const Typed* typed = Find(option);
  for (size_t start = 0, end = 0; typed != nullptr && end != std::string::npos; start = end + 1) {
    end = typed->value.find(',', start);
    const Typed item = {typed->name, typed->spelling, typed->value.substr(start, end - start)};
    numbers.push_back(static_cast<size_t>(ParseWhole(item, 0, most)));
  }
  return numbers;
}

std::optional<float> Arguments::Real(const Option& option, float least, float most) const {
  const Typed* typed = Find(option);
  if (typed == nullptr) return std::nullopt;
  // As a double first, so that a number too small for a float is rounded and not refused.
  const auto number = ParseNumber<double>(typed->value);
  if (number && *number <= most && *number >= -most && static_cast<float>(*number) >= least) {
    return static_cast<float>(*number);
  }
  const std::string range = most == std::numeric_limits<float>::max()
                                ? Format("of {} or more", least)
                                : Format("from {} to {}", least, most);
  Fail(Fault::kArgument, "{} takes a number {}, written like 0.8, not {}", typed->spelling, range,
       Quote(typed->value));
}

std::optional<size_t> Arguments::Choice(const Option& option,
                                        const std::vector<std::string_view>& choices) const {
  const Typed* typed = Find(option);
  if (typed == nullptr) return std::nullopt;
  const auto found = std::ranges::find(choices, typed->value);
  if (found != choices.end()) return found - choices.begin();
  Fail(Fault::kArgument, "{} takes {}, not {}", typed->spelling, Joined(choices, " or "),
       Quote(typed->value));
}

void Arguments::RefuseTogether(const Option& a, const Option& b) const {
  const Typed* first = Find(a);
  const Typed* second = Find(b);
  if (first != nullptr && second != nullptr) {
    Fail(Fault::kArgument, "give {} or {}, not both", first->spelling, second->spelling);
  }
}

}  // namespace ullm::cli
