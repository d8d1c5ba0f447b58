#include "tools/ullm/commands/chat/loop.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "platform/platform.h"
#include "tools/console/console.h"
#include "tools/console/suggest.h"
#include "ullm/base/error.h"
#include "ullm/base/path.h"
#include "ullm/chat/transcript.h"
#include "ullm/text/utf8.h"

namespace ullm::cli {
namespace {

std::string Trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kBlanks) + 1));
}

// "/help" is a command; "/usr/bin" and "// why" are messages.
bool IsSlashWord(std::string_view word) {
  return word.size() > 1 && word[0] == '/' &&
         word.find_first_not_of("abcdefghijklmnopqrstuvwxyz?", 1) == std::string_view::npos;
}

// No shell has seen the name, but people type it as if one had.
std::string PathFrom(std::string name) {
  if (name.empty()) Fail(Fault::kArgument, "give a file's name, as in: /save chat.json");
  if (name.size() > 2 && (name[0] == '"' || name[0] == '\'') && name.back() == name[0]) {
    name = name.substr(1, name.size() - 2);
  }
  const auto home = platform::Environment("HOME");
  return home && name.starts_with("~/") ? JoinPath(*home, name.substr(2)) : name;
}

// One slip of the fingers must not cost someone a model or a document.
void RefuseToReplaceOtherFile(const std::string& path) {
  const auto status = platform::Status(path);
  if (!status || status->kind != platform::FileKind::kRegular || status->size == 0) return;
  try {
    LoadTranscript(path);
  } catch (const Error&) {
    Fail(Fault::kIo, "{}: it exists and is not a transcript; choose another name", path);
  }
}

// Text from a file may hold control characters.
std::string Printable(std::string_view text) { return Utf8Stream().Push(text); }

}  // namespace

std::span<const ChatLoop::SlashCommand> ChatLoop::SlashCommands() {
  static constexpr SlashCommand kCommands[] = {
      {"/retry", "", "answer the last message again", &ChatLoop::Retry},
      {"/reset", "", "start over, with the same system prompt", &ChatLoop::Reset},
      {"/system", "[TEXT]", "show or set the system prompt", &ChatLoop::System},
      {"/save", "FILE", "write the conversation as JSON", &ChatLoop::Save},
      {"/load", "FILE", "go on from a saved conversation", &ChatLoop::Load},
      {"/stats", "", "show the context's use, the speed and the settings", &ChatLoop::Stats},
      {"/help", "", "show this", &ChatLoop::Help},
      {"/quit", "", "leave, as Ctrl-D does", &ChatLoop::Quit},
  };
  return kCommands;
}

ChatLoop::ChatLoop(const Session& session, Conversation& conversation, Sampler sampler,
                   StopRules rules)
    : session_(session),
      conversation_(conversation),
      sampler_(std::move(sampler)),
      rules_(std::move(rules)) {}

void ChatLoop::Run(const std::optional<std::string>& first_message) {
  console_.Remark(Format("{}: {}, context {}", Printable(session_.model().checkpoint().name),
                         DescribeEngine(session_), session_.context()));
  console_.Remark("/help lists commands. Ctrl-C stops a reply; Ctrl-D leaves.");
  if (first_message) Say(*first_message);

  while (!quitting_) {
    const std::optional<std::string> input = console_.Read();
    if (!input) return;
    try {
      Handle(*input);
    } catch (const Error& error) {
      // A person can try again, unless no reply can reach them. A script's later lines would go on
      // as if nothing had happened.
      if (!console_.interactive() || console_.output_failed()) throw;
      console_.BreakLine();
      PrintNotice(error.what());
    }
  }
}

void ChatLoop::Handle(const std::string& input) {
  const std::string word = input.substr(0, input.find_first_of(kBlanks));
  if (IsSlashWord(word)) return Obey(word, Trim(input.substr(word.size())));
  Say(input);
}

void ChatLoop::Obey(std::string_view name, const std::string& argument) {
  if (name == "/?") name = "/help";
  if (name == "/exit" || name == "/bye") name = "/quit";
  std::vector<std::string_view> known;
  for (const SlashCommand& command : SlashCommands()) {
    known.push_back(command.name);
    if (command.name != name) continue;
    if (command.argument.empty() && !argument.empty()) {
      Fail(Fault::kArgument, "{} takes nothing after it", name);
    }
    return (this->*command.obey)(argument);
  }
  if (const auto meant = Suggest(name, known); !meant.empty()) {
    Fail(Fault::kArgument, "unknown command {}; did you mean {}?", name, meant);
  }
  Fail(Fault::kArgument, "unknown command {}; see /help, or put a space first to send it", name);
}

void ChatLoop::Say(const std::string& message) {
  WarnUnlessUtf8("the message", IsUtf8(message));
  try {
    Conclude(conversation_.Say(message, sampler_, rules_, console_.BeginReply()));
  } catch (const Error& error) {
    if (error.fault() != Fault::kContextFull) throw;
    Fail(error.fault(), "{} ({}); shorten it", error.what(), ContextAdvice(session_));
  }
}

void ChatLoop::Conclude(Outcome reply) {
  console_.EndReply();
  if (reply.reason == StopReason::kCancelled) {
    console_.Remark(reply.tokens.empty() ? "Stopped before the reply; /retry asks again."
                                         : "Stopped.");
  } else if (reply.reason == StopReason::kMaxTokens) {
    console_.Remark(Format("Stopped at --max-tokens {}.", rules_.max_tokens));
  } else if (reply.reason == StopReason::kContextFull) {
    PrintNotice(Format("this turn filled the context of {} tokens ({})", session_.context(),
                       ContextAdvice(session_)));
  }
  last_reply_ = std::move(reply);
}

void ChatLoop::Help(const std::string&) {
  for (const SlashCommand& command : SlashCommands()) {
    PrintStatus(Format("  {:16}{}", Format("{} {}", command.name, command.argument), command.help));
  }
  PrintStatus(R"(For several lines, end each with \ or put them between """ and """.)");
  PrintStatus("Ctrl-C stops a reply; at the prompt, it leaves.");
}

void ChatLoop::Reset(const std::string&) {
  conversation_.Reset();
  last_reply_.reset();
  console_.Remark("Started over.");
}

void ChatLoop::Retry(const std::string&) {
  Conclude(conversation_.Retry(sampler_, rules_, console_.BeginReply()));
}

void ChatLoop::System(const std::string& text) {
  if (!text.empty()) {
    conversation_.SetSystem(text);
    return console_.Remark("The system prompt is set.");
  }
  const std::string& system = conversation_.system();
  PrintStatus(system.empty() ? "There is no system prompt." : Printable(system));
}

void ChatLoop::Stats(const std::string&) {
  PrintStatus(
      Format("  context   {} of {} tokens", conversation_.context_used(), session_.context()));
  PrintStatus(Format("  turns     {}, with {} forgotten", conversation_.turns(),
                     conversation_.forgotten_turns()));
  if (last_reply_) {
    PrintStatus(Format("  last turn read {} tokens at {:.1f} tok/s, wrote {} at {:.1f} tok/s",
                       last_reply_->prompt.tokens, last_reply_->prompt.rate(),
                       last_reply_->tokens.size(), last_reply_->generation.rate()));
  }
  const SamplerOptions& sampling = sampler_.options();
  PrintStatus(Format("  sampling  -t {} --top-k {} -p {} --min-p {} --repeat-penalty {}",
                     sampling.temperature, sampling.top_k, sampling.top_p, sampling.min_p,
                     sampling.repeat_penalty));
  PrintStatus(Format("  seed      {}", sampling.seed));
  PrintStatus(Format("  engine    {}", DescribeEngine(session_)));
  if (const uint64_t peak = platform::PeakMemory()) {
    PrintStatus(Format("  memory    {} at the peak", FormatBytes(peak)));
  }
}

void ChatLoop::Save(const std::string& name) {
  const std::string path = PathFrom(name);
  RefuseToReplaceOtherFile(path);
  SaveTranscript(path, conversation_.Transcript());
  console_.Remark(Format("Saved {} in {}.", Count(conversation_.turns(), "turn"), path));
}

void ChatLoop::Load(const std::string& name) {
  conversation_.Load(LoadTranscript(PathFrom(name)));
  last_reply_.reset();
  console_.Remark(Format("Loaded {}.{}", Count(conversation_.turns(), "turn"),
                         conversation_.unanswered() ? " /retry answers the last." : ""));
}

void ChatLoop::Quit(const std::string&) { quitting_ = true; }

}  // namespace ullm::cli
