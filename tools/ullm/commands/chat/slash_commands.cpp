// The slash commands of ChatLoop.

#include <algorithm>
#include <utility>

#include "tools/console/console.h"
#include "tools/console/editor.h"
#include "tools/console/options.h"
#include "tools/ullm/commands/chat/chat.h"
#include "tools/ullm/commands/commands.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/chat/template.h"

namespace ullm::cli {
namespace {

// Other names for our commands, mostly from llama.cpp and ollama.
constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    {"/?", "/help"},           {"/exit", "/quit"},   {"/bye", "/quit"},  {"/regen", "/retry"},
    {"/regenerate", "/retry"}, {"/clear", "/reset"}, {"/show", "/stats"}};

// "/help" is a command; "/usr/bin" and "// why" are messages.
bool IsSlashWord(std::string_view word) {
  return word.size() > 1 && word[0] == '/' &&
         word.find_first_not_of("abcdefghijklmnopqrstuvwxyz?", 1) == std::string_view::npos;
}

// Removes the first word of `text`, and the blanks around the rest.
std::string TakeWord(std::string& text) {
  std::string word = text.substr(0, text.find_first_of(kBlanks));
  text.erase(0, text.find_first_not_of(kBlanks, word.size()));
  text.erase(text.find_last_not_of(kBlanks) + 1);
  return word;
}

std::string PathFrom(const std::string& name) {
  if (name.empty() || name.find('\n') != std::string::npos) {
    Fail(Fault::kArgument, "give one file's name, as in: /save chat.json");
  }
  return ParseTypedPath(name);
}

// Takes back the last reply, if the last message has one.
void DropReply(std::vector<Message>& messages, std::string_view purpose) {
  if (CountTurns(messages) == 0) Fail(Fault::kArgument, "there is no {}", purpose);
  while (!IsUnanswered(messages)) messages.pop_back();
}

// Each setting's name and value.
std::vector<std::pair<std::string_view, std::string>> Describe(const Request& settings) {
  const SamplerOptions& sampling = settings.sampling;
  const StopRules& stop = settings.stop;
  std::vector<std::pair<std::string_view, std::string>> rows;
  for (const OptionGroup group = SamplingOptions(sampling); const Option& option : group.options) {
    if (option.fallback) rows.emplace_back(option.name.substr(2), Format("{}", *option.fallback));
  }
  const bool is_limited = stop.max_tokens != StopRules().max_tokens;
  rows.insert(rows.end(),
              {{"seed", Format("{}", sampling.seed)},
               {"stop", stop.texts.empty() ? "none" : Joined(stop.texts, " ", Quote)},
               {"max-tokens", is_limited ? Format("{}", stop.max_tokens) : "no limit"}});
  return rows;
}

// The sampling options, as they would be typed.
std::string DescribeSampling(const SamplerOptions& options) {
  std::string text =
      Format("-t {} --top-k {} -p {} --min-p {} --repeat-penalty {}", options.temperature,
             options.top_k, options.top_p, options.min_p, options.repeat_penalty);
  if (options.frequency_penalty == 0 && options.presence_penalty == 0) return text;
  return Format("{} --frequency-penalty {} --presence-penalty {}", text, options.frequency_penalty,
                options.presence_penalty);
}

}  // namespace

Syntax SettingsSyntax() {
  OptionGroup group = SamplingOptions({});
  group.options.push_back(kMaxTokens);
  return {"/set", "", {}, {group}};
}

std::span<const ChatLoop::SlashCommand> ChatLoop::SlashCommands() {
  static constexpr SlashCommand kCommands[] = {
      {"/retry", "", "answer the last message again", &ChatLoop::Retry},
      {"/undo", "", "take back the last message and its reply", &ChatLoop::Undo},
      {"/reset", "", "start over, with the same system prompt", &ChatLoop::Reset},
      {"/read", "FILE", "add a file to the next message", &ChatLoop::Read},
      {"/system", "[TEXT]", "show or set the system prompt", &ChatLoop::System},
      {"/set", "[NAME VALUE]", "show or change a setting, as in /set temperature 0.7",
       &ChatLoop::Set},
      {"/save", "FILE", "write the conversation as JSON", &ChatLoop::Save},
      {"/load", "FILE", "go on from a saved conversation", &ChatLoop::Load},
      {"/stats", "", "show the context's use, the speed and the settings", &ChatLoop::Stats},
      {"/help", "", "show this", &ChatLoop::Help},
      {"/quit", "", "leave, as Ctrl-D does", &ChatLoop::Quit},
  };
  return kCommands;
}

bool ChatLoop::RunSlashCommand(const std::string& input) {
  std::string argument = input;
  std::string name = TakeWord(argument);
  if (!IsSlashWord(name)) return false;
  for (const auto& [synonym, ours] : kSynonyms) {
    if (name == synonym) name = ours;
  }
  request_.sampling.seed = seed_;  // The commands show and change the chat's seed, not a turn's.
  std::vector<std::string_view> known;
  for (const SlashCommand& command : SlashCommands()) {
    known.push_back(command.name);
    if (command.name != name) continue;
    if (command.argument.empty() && !argument.empty()) {
      Fail(Fault::kArgument, "{} takes nothing after it", name);
    }
    (this->*command.run)(argument);
    return true;
  }
  if (const std::string meant = Suggest(name, known); !meant.empty()) {
    Fail(Fault::kArgument, "unknown command {}; did you mean {}?", name, meant);
  }
  Fail(Fault::kArgument, "unknown command {}; see /help, or put a space first to send it", name);
}

std::optional<std::vector<Completion>> ChatLoop::Complete(std::string_view text) {
  const size_t space = text.find(' ');
  const std::string_view name = text.substr(0, space);
  if ((name != "/" && !IsSlashWord(name)) || text.find('\n') != std::string_view::npos) {
    return std::nullopt;
  }
  std::vector<Completion> completions;
  const auto offer = [&](std::string whole, std::string_view label) {
    if (whole.starts_with(text)) completions.push_back({std::move(whole), std::string(label)});
  };
  for (const SlashCommand& command : SlashCommands()) {
    if (space == std::string_view::npos) {
      offer(Format("{}{}", command.name, command.argument.empty() ? "" : " "), command.name);
    } else if (command.name == name && command.argument == "FILE") {
      completions =
          CompletePath(text.substr(std::min(text.find_first_not_of(' ', space), text.size())));
      for (Completion& path : completions) path.text.insert(0, text.substr(0, space + 1));
    }
  }
  if (name == "/set" && space != std::string_view::npos) {
    for (const auto& [setting, value] : Describe({})) offer(Format("/set {} ", setting), setting);
  }
  return completions;
}

void ChatLoop::StartOver() {
  files_.transcript.StartNewConversation();
  last_reply_.reset();
  forgotten_turns_ = 0;
}

void ChatLoop::Retry(const std::string&) {
  std::vector<Message> before = request_.messages;
  DropReply(request_.messages, "message to answer again");
  if (request_.messages.size() < before.size()) ++request_.messages.back().retries;
  std::unique_ptr<Generation> generation;
  try {
    generation = Start();
  } catch (const Error&) {
    request_.messages = std::move(before);
    throw;
  }
  Reply(*generation);
}

// What is taken back may be a secret, so it leaves every file.
void ChatLoop::Undo(const std::string&) {
  if (!std::exchange(documents_, {}).empty()) return Remark("The next message will have no file.");
  DropReply(request_.messages, "turn to take back");
  const Message undone = std::move(request_.messages.back());
  request_.messages.pop_back();
  last_reply_.reset();
  SaveChanges();
  engine_.cache().Rewind(NextPromptStart().tokens);
  files_.cache.Save();
  if (files_.typed_lines) files_.typed_lines->ForgetTypedLines(undone);
  Remark(Format("Took back the last turn, leaving {}.", CountTurns(request_.messages)));
}

void ChatLoop::Reset(const std::string&) {
  request_.messages.resize(
      !request_.messages.empty() && request_.messages[0].role == kSystemRole ? 1 : 0);
  documents_.clear();
  StartOver();
  Remark("Started over.");
}

void ChatLoop::Read(const std::string& name) {
  const std::string path = PathFrom(name);
  // Standard input carries the chat itself.
  const std::string document = ReadDocument(engine_, path == "-" ? "./-" : path);
  documents_ += document;
  if (!document.empty()) Remark(Format("{} will go before your next message.", path));
}

void ChatLoop::System(const std::string& text) {
  if (!text.empty()) {
    SetSystemPrompt(request_.messages, text);
    return Remark("The system prompt is set.");
  }
  const bool is_set = !request_.messages.empty() && request_.messages[0].role == kSystemRole;
  const Request request = {.chat = request_.chat, .date = platform::UnixSeconds()};
  const std::string system = is_set
                                 ? request_.messages[0].content
                                 : ChatTemplate(engine_.tokenizer(), request).DefaultSystemPrompt();
  PrintStatus(system.empty() ? "There is no system prompt." : system);
}

// A setting is parsed as the option of the same name is.
void ChatLoop::Set(const std::string& setting) {
  std::string value = setting;
  std::string name = TakeWord(value);
  if (name == "parameter") name = TakeWord(value);  // As in ollama.
  if (name == "system") return System(value);
  std::ranges::replace(name, '_', '-');
  if (const size_t equals = name.find('='); equals != std::string::npos && value.empty()) {
    value = name.substr(equals + 1);
    name.erase(equals);
  }
  name.erase(0, name.find_first_not_of('-'));
  const std::string flag = (name.size() == 1 ? "-" : "--") + name;

  const Syntax syntax = SettingsSyntax();
  const Option* const option = name.empty() ? nullptr : FindOption(syntax, flag, OptionAliases());
  if (!name.empty() && option == nullptr) {
    Fail(Fault::kArgument, "unknown setting {}; /set takes {}", Quote(name),
         Joined(Describe(request_), ", ", [](const auto& row) { return row.first; }));
  }
  if (option != nullptr && !value.empty()) {
    const std::vector words = {std::string(option->name), value};
    const Arguments arguments(syntax, words);
    request_.stop = ReadStopRules(arguments, request_.stop);
    request_.sampling = ReadSamplerOptions(arguments, request_.sampling);
    if (request_.sampling.seed == 0) request_.sampling.seed = SeedFromClock();
    seed_ = request_.sampling.seed;
    const std::string start = Format("{}=", option->name);
    std::erase_if(set_options_, [&](const std::string& word) { return word.starts_with(start); });
    set_options_.push_back(start + value);
    if (!reader_.interactive()) return;
  }

  for (const auto& [row, shown] : Describe(request_)) {
    if (option == nullptr || option->name.substr(2) == row) {
      PrintStatus(Format("  {:19}{}", row, shown));
    }
  }
}

void ChatLoop::Save(const std::string& name) {
  const std::string path = PathFrom(name);
  if (IsSameFile(path, files_.transcript.path())) {
    SaveChanges();
  } else {
    SaveTranscript(path, AsTranscript());
  }
  Remark(Format("Saved {} in {}.", Count(CountTurns(request_.messages), "turn"), path));
}

void ChatLoop::Load(const std::string& name) {
  Transcript loaded = LoadTranscript(PathFrom(name));
  request_.messages = std::move(loaded.messages);
  envelope_ = std::move(loaded.envelope);
  StartOver();
  Remark(Format("Loaded {}.{}", Count(CountTurns(request_.messages), "turn"),
                IsUnanswered(request_.messages) ? " /retry answers the last." : ""));
}

void ChatLoop::Stats(const std::string&) {
  const size_t turns = CountTurns(request_.messages);
  const PromptTokens next = turns > 0 ? NextPromptStart() : PromptTokens();
  PrintStatus(Format("  context   {} of {} tokens", next.tokens.size(), engine_.context()));
  PrintStatus(Format("  turns     {}, with {} forgotten", turns, next.forgotten_turns));
  if (last_reply_) {
    const Outcome& last = *last_reply_;
    PrintStatus(Format("  last turn read {} tokens at {:.1f} tok/s, wrote {} at {:.1f} tok/s",
                       last.prompt.tokens, last.prompt.rate(), last.tokens.size(),
                       last.generation.rate()));
    PrintStatus(Format("            {} cached, {} guessed, {:.2f} tokens a pass",
                       last.cached_tokens, last.guessed, last.tokens_per_pass()));
  }
  PrintStatus(Format("  sampling  {}", DescribeSampling(request_.sampling)));
  PrintStatus(Format("  seed      {}", request_.sampling.seed));
  PrintStatus(Format("  engine    {}", DescribeEngine(engine_.transformer())));
  if (const uint64_t peak = platform::PeakMemory()) {
    PrintStatus(Format("  memory    {} at the peak", FormatBytes(peak)));
  }
  if (const std::string& path = files_.transcript.path(); !path.empty()) {
    PrintStatus(Format("  saved in  {}", path));
  }
}

void ChatLoop::Help(const std::string&) {
  for (const SlashCommand& command : SlashCommands()) {
    PrintStatus(Format("  {:19}{}", Format("{} {}", command.name, command.argument), command.help));
  }
  PrintStatus(R"(For several lines, paste them, end each with \ or put them between """ marks.)");
  PrintStatus("Up recalls a line, Ctrl-R searches for one, and Tab completes commands.");
  PrintStatus("Ctrl-C stops a reply or clears the line; on an empty line, it leaves.");
}

void ChatLoop::Quit(const std::string&) { quitting_ = true; }

}  // namespace ullm::cli
