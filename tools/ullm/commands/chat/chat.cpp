// ullm chat: a conversation.

#include <optional>
#include <string>
#include <utility>

#include "tools/console/console.h"
#include "tools/ullm/commands/chat/loop.h"
#include "tools/ullm/commands/commands.h"
#include "ullm/base/error.h"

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

}  // namespace ullm::cli
