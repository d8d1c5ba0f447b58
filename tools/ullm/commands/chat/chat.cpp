// ullm chat: a conversation.

#include <optional>
#include <string>
#include <utility>

#include "tools/console/console.h"
#include "tools/ullm/commands/chat/loop.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/engine_options.h"
#include "tools/ullm/common/generation_options.h"
#include "tools/ullm/common/sampling_options.h"

namespace ullm::cli {
namespace {

constexpr Option kSystem = {"-y", "--system", "TEXT", "the system prompt; default: the model's"};
constexpr Option kFirstMessage = {"-i", "--prompt", "TEXT", "the first message"};
constexpr Option kDocument = {"-f", "--file", "FILE",
                              "a document to go before the first message;\n- is standard input"};
constexpr Option kContinue = {"", "--continue", "", "go on with this model's last conversation"};
constexpr Option kSession = {"", "--session", "FILE",
                             "go on from this transcript, and save each turn in it"};
constexpr Option kNoHistory = {"", "--no-history", "",
                               "do not save the conversation or what is typed"};

// Chooses the files to save in, and loads the conversation and the cache that are resumed.
ChatFiles OpenFiles(const Arguments& arguments, Engine& engine, Conversation& conversation) {
  const bool continues = arguments.Has(kContinue);
  const bool may_save = !arguments.Has(kNoHistory);
  const auto history = History::Of(engine.loaded().model.checkpoint());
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
  if (resumed) conversation.Load(transcript.Resume(*resumed));
  if (continues && !resumed) {
    PrintNotice("this model has no saved conversation, so this is a new one");
  }

  const auto chosen = arguments.Text(kPromptCache);
  PromptCache cache(engine.session(), chosen.value_or(may_save ? cache_path : ""),
                    /*automatic=*/!chosen);
  if (chosen || conversation.turns() > 0) cache.Load();
  // Tokens that outlasted a full context suit only the conversation that they were in.
  Session& session = engine.session();
  if (conversation.turns() == 0) session.Truncate(session.sequence().exact_tokens());
  if (!may_save) return {{}, std::move(cache), std::nullopt};
  return {std::move(transcript), std::move(cache), history};
}

void Chat(const Arguments& arguments) {
  arguments.RefuseTogether(kSession, kNoHistory);
  ChatSettings settings = {ReadSamplerOptions(arguments, kChatSampling), ReadStopRules(arguments),
                           ReadJsonSchema(arguments), arguments.Has(kJsonLines)};
  const SessionOptions session_options = ReadSessionOptions(arguments);
  const ChatOptions chat_options = ReadChatOptions(arguments);
  const DraftOptions draft = ReadDraftOptions(arguments);

  Engine engine(OpenModel(arguments.operands()[0], ReadLoadOptions(arguments)), session_options,
                draft);
  SetLayout(engine, chat_options);
  std::string documents;
  for (const std::string& path : arguments.Texts(kDocument)) {
    documents += ReadDocument(engine, path);
  }
  Conversation conversation(engine);
  ChatFiles files = OpenFiles(arguments, engine, conversation);
  if (const auto system = arguments.Text(kSystem)) conversation.SetSystem(*system);
  NoteShortfalls(engine.session(), session_options);

  ChatLoop(engine, conversation, files, std::move(settings))
      .Run(std::move(documents), arguments.Text(kFirstMessage));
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
