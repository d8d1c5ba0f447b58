// ullm chat: a conversation.

#include "tools/ullm/commands/chat/chat.h"

#include <algorithm>

#include "tools/ullm/commands/commands.h"
#include "ullm/base/error.h"
#include "ullm/base/utf8.h"

namespace ullm::cli {
namespace {

constexpr Option kSystem = {"-y", "--system", "TEXT", "the system prompt; default: the model's"};
constexpr Option kFirstMessage = {"-i", "--prompt", "TEXT",
                                  "the first message; piped text goes before it"};
constexpr Option kDocument = {"-f", "--file", "FILE",
                              "a document to go before the first message;\n- is standard input"};
constexpr Option kContinue = {"", "--continue", "", "go on with this model's last conversation"};
constexpr Option kSession = {"", "--session", "FILE",
                             "go on from this transcript, and save each turn in it"};
constexpr Option kNoHistory = {"", "--no-history", "",
                               "do not save the conversation or what is typed"};

// Chooses the files to save in, and loads the conversation and the cache that are resumed.
ChatFiles OpenFiles(const Arguments& arguments, Engine& engine, Transcript& chat) {
  const bool continues = arguments.Has(kContinue);
  const bool may_save = !arguments.Has(kNoHistory);
  const auto history = History::Of(engine);
  std::optional<std::string> resumed = arguments.Text(kSession);

  Autosave transcript;
  std::string cache_path;
  if (resumed) {
    transcript = Autosave(*resumed);
    cache_path = *resumed + ".cache";
  } else if (history && (continues || platform::IsTerminal(platform::kStandardInput))) {
    transcript = Autosave(*history);
    cache_path = history->CachePath();
    if (continues) resumed = history->LatestTranscript();
  }
  if (resumed) chat = transcript.Resume(*resumed);
  if (continues && !resumed) {
    PrintNotice("this model has no saved conversation, so this is a new one");
  }

  const auto chosen = arguments.Text(kPromptCache);
  PromptCache cache(engine, chosen.value_or(may_save ? cache_path : ""),
                    /*automatic=*/!chosen);
  if (chosen || CountTurns(chat.messages) > 0) cache.Load();
  if (!may_save) return {{}, std::move(cache), std::nullopt};
  return {std::move(transcript), std::move(cache), history};
}

// The options that are typed outrank those that a resumed chat had from /set.
void ReadSettings(const Arguments& arguments, const Transcript& chat, Request& request) {
  try {
    const Arguments saved(SettingsSyntax(), chat.settings);
    request.sampling = ReadSamplerOptions(saved, kChatSampling);
    request.stop = ReadStopRules(saved);
  } catch (const Error& error) {
    Fail(Fault::kMalformed, "the saved conversation's \"ullm_settings\": {}", error.what());
  }
  request.sampling = ReadSamplerOptions(arguments, request.sampling);
  request.stop = ReadStopRules(arguments, request.stop);
}

void Chat(const Arguments& arguments) {
  arguments.RefuseTogether(kSession, kNoHistory);
  Request settings = {.chat = ReadChatOptions(arguments), .schema = ReadJsonSchema(arguments)};
  Transcript chat;
  ReadSettings(arguments, chat, settings);  // A mistake is reported before the model is opened.
  const RunOptions run_options = ReadRunOptions(arguments);
  const DraftOptions draft = ReadDraftOptions(arguments);

  Engine engine(OpenModel(arguments.operands()[0], ReadLoadOptions(arguments)), run_options, draft);
  CheckChatOptions(engine, settings.chat);
  std::string documents;
  for (const std::string& path : arguments.Texts(kDocument)) {
    documents += ReadDocument(engine, path);
  }
  const auto first_message = arguments.Text(kFirstMessage);
  if (first_message && !platform::IsTerminal(platform::kStandardInput)) {
    documents += ReadDocument(engine, "-", /*may_be_empty=*/true);
  }
  ChatFiles files = OpenFiles(arguments, engine, chat);
  if (!chat.settings.empty()) ReadSettings(arguments, chat, settings);
  if (const auto system = arguments.Text(kSystem)) SetSystemPrompt(chat.messages, *system);
  NoteShortfalls(engine.transformer(), run_options);

  ChatLoop(engine, std::move(chat), files, std::move(settings), arguments.Has(kJsonLines))
      .Run(std::move(documents), first_message);
}

// Keys are echoed only between slices of reading ahead, so slices grow only while they are quick.
constexpr size_t kSmallestSlice = 4;
constexpr size_t kLargestSlice = 256;
constexpr double kQuickSliceSeconds = 0.06;

}  // namespace

Command ChatCommand() {
  return {
      {"ullm chat",
       "Talk with a model, at a terminal or through a pipe",
       {"MODEL"},
       {{"Options", {kSystem, kFirstMessage, kDocument, kMaxTokens, kThink, kTemplate, kTokenizer}},
        {"Saving", {kContinue, kSession, kNoHistory, kPromptCache}},
        {"Output", {kJsonLines, kJsonSchema}},
        SamplingOptions(kChatSampling),
        GeneratingEngineOptions()},
       kPromptHint},
      Chat};
}

std::string ReadDocument(const Engine& engine, const std::string& path, bool may_be_empty) {
  Request request;
  WithContextAdvice(engine, [&] {
    request.text = ReadTextFile(path, "part of the prompt", FitsContext(engine, "the prompt"));
    if (request.text.empty()) return;
    InFile(NameOfInput(path), [&] { Prompt(engine.tokenizer(), request, engine.context()); });
  });
  if (request.text.empty() && !may_be_empty) PrintNotice(Format("{} is empty", NameOfInput(path)));
  return request.text.empty() ? "" : request.text + "\n\n";
}

ChatLoop::ChatLoop(Engine& engine, Transcript chat, ChatFiles& files, Request settings,
                   bool json_lines)
    : engine_(engine),
      files_(files),
      request_(std::move(settings)),
      seed_(request_.sampling.seed != 0 ? request_.sampling.seed : SeedFromClock()),
      set_options_(std::move(chat.settings)),
      envelope_(std::move(chat.envelope)),
      reader_({Complete, [this] { return ReadAhead(); }}, FitsContext(engine, "the message")),
      printer_(json_lines, /*wraps=*/!request_.schema, reader_.interactive()),
      read_ahead_tokens_(kSmallestSlice) {
  request_.messages = std::move(chat.messages);
}

void ChatLoop::Run(std::string documents, const std::optional<std::string>& first_message) {
  documents_ = std::move(documents);
  Greet();
  if (first_message) Say(*first_message);

  while (!quitting_) {
    const auto input = WithContextAdvice(engine_, [&] { return reader_.Read(); });
    if (!input) break;
    ahead_.reset();
    try {
      Remember(input->text);
      if (input->is_fenced || !RunSlashCommand(input->text)) Say(input->text);
      SaveChanges();
    } catch (const Error& error) {
      // A person can try again, unless no reply can be shown. A script must not go on after an
      // error.
      if (!reader_.interactive() || printer_.output_failed()) throw;
      printer_.BreakLine();
      PrintNotice(error.what());
    }
  }
  // A script that gave a document and no message means the document to be the message.
  if (!quitting_ && !reader_.interactive() && !documents_.empty()) Say("");
}

void ChatLoop::Greet() {
  Remark(Format("{}: {}, context {}", engine_.model().checkpoint().name,
                DescribeEngine(engine_.transformer()), engine_.context()));
  Remark("/help lists commands. Ctrl-C stops a reply; Ctrl-D leaves.");
  if (const size_t turns = CountTurns(request_.messages); turns > 0) {
    Remark(Format("Continuing after {}. The last {}:\n{}", Count(turns, "turn"),
                  IsUnanswered(request_.messages) ? "message, which /retry answers" : "reply",
                  request_.messages.back().content));
  }
  if (reader_.editor() == nullptr || !files_.typed_lines) return;
  try {
    for (const std::string& line : files_.typed_lines->TypedLines()) {
      reader_.editor()->AddToHistory(line);
    }
  } catch (const Error& error) {
    PrintNotice(error.what());
  }
}

void ChatLoop::Remember(const std::string& line) {
  if (reader_.editor() == nullptr || !reader_.editor()->AddToHistory(line) || !files_.typed_lines) {
    return;
  }
  try {
    files_.typed_lines->SaveTypedLine(line);
  } catch (const Error&) {
    files_.typed_lines.reset();  // Autosave reports a folder that cannot be written.
  }
}

void ChatLoop::Say(const std::string& message) {
  WarnUnlessUtf8("the message", IsUtf8(message));
  std::string text = documents_ + message;
  if (message.empty()) text.erase(text.find_last_not_of('\n') + 1);
  request_.messages.push_back({kUserRole, text, std::min(documents_.size(), text.size())});
  std::unique_ptr<Generation> generation;
  try {
    generation = Start();
  } catch (const Error& error) {
    request_.messages.pop_back();
    if (error.fault() != Fault::kContextFull || documents_.empty() || !reader_.interactive()) throw;
    Fail(error.fault(), "{}, or drop its files with /undo", error.what());
  }
  documents_.clear();
  SaveChanges();  // At once, because the reply may take minutes.
  Reply(*generation);
}

std::unique_ptr<Generation> ChatLoop::Start() {
  request_.sampling.seed = SeedOfTurn(seed_, request_.messages);
  request_.date = platform::UnixSeconds();
  return WithContextAdvice(engine_, [&] { return engine_.Start(request_); });
}

void ChatLoop::SaveChanges() {
  if (files_.transcript.is_on()) files_.transcript.Save(AsTranscript());
}

void ChatLoop::Reply(Generation& generation) {
  const Outcome& reply = generation.outcome();
  printer_.Begin();
  while (!generation.done()) {
    const size_t known = std::exchange(forgotten_turns_, reply.forgotten_turns);
    if (forgotten_turns_ > known) {
      printer_.BreakLine();
      PrintNotice(Format("the context is full, so the model forgets {}",
                         Count(forgotten_turns_ - known, "old turn")));
    }
    printer_.ShowProgress(generation);
    const bool stops = reader_.interactive() && reader_.TakeInterrupt();
    printer_.Show(stops ? generation.Cancel() : generation.Next());
  }
  last_reply_ = reply;
  if (reply.reason != StopReason::kCancelled || !reply.tokens.empty()) {
    request_.messages.push_back({kAssistantRole, reply.text});
  }
  // Saved before the reply's last newline, which tells a script that the turn is over.
  SaveChanges();
  printer_.End(reply);
  files_.cache.Save();

  if (reply.reason == StopReason::kCancelled) {
    Remark(reply.tokens.empty()
               ? "Stopped before the reply; /retry asks again, and /undo takes it back."
               : "Stopped.");
  } else if (reply.reason == StopReason::kMaxTokens && reader_.interactive()) {
    Remark(Format("Stopped at --max-tokens {}.", request_.stop.max_tokens));
  } else if (reply.reason == StopReason::kMaxTokens) {
    PrintNotice(Format("the reply was cut at --max-tokens {}", request_.stop.max_tokens));
  } else if (reply.reason == StopReason::kContextFull) {
    PrintNotice(Format("this turn filled the context of {} tokens ({})", engine_.context(),
                       ContextAdvice(engine_)));
  }
}

// What the next prompt begins with, whatever is typed. Empty if that prompt will be refused.
PromptTokens ChatLoop::NextPromptStart() const {
  Request request = request_;
  request.date = platform::UnixSeconds();
  if (!IsUnanswered(request.messages) || !documents_.empty()) {
    request.messages.push_back({kUserRole, documents_, documents_.size()});
  }
  try {
    return engine_.PromptStart(std::move(request));
  } catch (const Error&) {
    return {};
  }
}

// Reads a slice of what the next reply will need. Returns whether more is left.
bool ChatLoop::ReadAhead() {
  if (IsUnanswered(request_.messages) && last_reply_) {
    return false;  // The user stopped its reading.
  }
  if (!ahead_) ahead_ = NextPromptStart().tokens;
  const double started = platform::MonotonicSeconds();
  const size_t left = engine_.ReadAhead(*ahead_, read_ahead_tokens_);
  if (left > 0 && platform::MonotonicSeconds() - started < kQuickSliceSeconds) {
    read_ahead_tokens_ = std::min(2 * read_ahead_tokens_, kLargestSlice);
  }
  return left > 0;
}

void ChatLoop::Remark(std::string_view text) const {
  if (reader_.interactive()) PrintStatus(text, Style::kDim);
}

}  // namespace ullm::cli
