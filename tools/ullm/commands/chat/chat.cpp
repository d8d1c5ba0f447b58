// ullm chat: a conversation.

#include <optional>
#include <string>

#include "tools/console/console.h"
#include "tools/ullm/commands/chat/loop.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/engine_options.h"
#include "tools/ullm/common/generation.h"
#include "ullm/base/error.h"

namespace ullm::cli {
namespace {

constexpr Option kSystem = {"-y", "--system", "TEXT", "the system prompt; default: the model's"};
constexpr Option kFirstMessage = {"-i", "--prompt", "TEXT", "the first message"};
constexpr Option kTemplate = {"", "--template", "NAME",
                              "plain, llama2, chatml, zephyr or llama3; default:\n"
                              "from the model's chat template"};

std::optional<Layout> ReadLayout(const Arguments& arguments) {
  const auto name = arguments.Text(kTemplate);
  if (!name) return std::nullopt;
  if (const auto layout = LayoutNamed(*name)) return layout;
  Fail(Fault::kArgument, "--template takes one of {}, not {}", LayoutNames(), Quote(*name));
}

Layout LayoutOf(const Model& model) {
  const auto layout = DetectLayout(model.vocabulary().chat_template);
  if (!layout) {
    Fail(Fault::kUnsupported, "{}: its chat template is of an unknown kind; try --template with {}",
         model.checkpoint().path, LayoutNames());
  }
  if (layout == Layout::kPlain) {
    PrintNotice("this model has no chat template, so it will continue what you type");
  }
  return *layout;
}

void Chat(const Arguments& arguments) {
  const SamplerOptions sampling = ReadSamplerOptions(arguments, kChatSampling);
  const SessionOptions engine = ReadSessionOptions(arguments);
  const StopRules rules = ReadStopRules(arguments);
  const std::optional<Layout> chosen = ReadLayout(arguments);

  const std::string& path = arguments.operands()[0];
  const Model model(OpenCheckpoint(path, ReadLoadOptions(arguments)));
  const Tokenizer tokenizer = TokenizerOf(model);
  Session session(model, engine);
  const Layout layout = chosen ? *chosen : LayoutOf(model);
  Conversation conversation =
      InFile(path, [&] { return Conversation(session, tokenizer, layout); });
  if (const auto system = arguments.Text(kSystem)) conversation.SetSystem(*system);
  NoteShortfalls(session, engine);

  ChatLoop(session, conversation, Sampler(sampling, session.kernels()), rules)
      .Run(arguments.Text(kFirstMessage));
}

}  // namespace

Command ChatCommand() {
  return {{"ullm chat",
           "Talk with a model, at a terminal or through a pipe",
           {"MODEL"},
           {{"Options", {kSystem, kFirstMessage, kMaxTokens, kTemplate, kTokenizer}},
            SamplingOptions(kChatSampling),
            EngineOptions()}},
          Chat};
}

}  // namespace ullm::cli
