#include "tools/ullm/common/generation_options.h"

#include "tools/console/console.h"
#include "tools/ullm/common/engine_options.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"

namespace ullm::cli {

OptionGroup GeneratingEngineOptions() {
  OptionGroup group = EngineOptions();
  group.options.insert(group.options.end(), {kDraft, kDraftTokens});
  return group;
}

std::shared_ptr<const LoadedModel> OpenModel(const std::string& path, const LoadOptions& options) {
  return std::make_shared<const LoadedModel>(OpenCheckpoint(path, options));
}

DraftOptions ReadDraftOptions(const Arguments& arguments) {
  DraftOptions options;
  options.tokens =
      arguments.Whole<size_t>(kDraftTokens, 0, kMostDraftTokens).value_or(options.tokens);
  const std::string source = arguments.Text(kDraft).value_or("context");
  if (source == "none") return {.tokens = 0};
  if (source == "context") return options;
  if (source.find_first_of("./") == std::string::npos && !Exists(source)) {
    // In llama.cpp, --draft takes the number of guesses.
    Fail(
        Fault::kArgument,
        "--draft takes context, none or a model, not {}; the number of guesses is --draft-tokens N",
        Quote(source));
  }
  options.model = OpenModel(source, ReadLoadOptions(arguments));
  return options;
}

ChatOptions ReadChatOptions(const Arguments& arguments) {
  const auto name = arguments.Text(kTemplate);
  if (name && Format(", {},", LayoutNames()).find(Format(", {},", *name)) == std::string::npos) {
    Fail(Fault::kArgument, "--template takes one of {}, not {}", LayoutNames(), Quote(*name));
  }
  return {.layout = name.value_or(""), .think = arguments.Has(kThink)};
}

std::optional<JsonSchema> ReadJsonSchema(const Arguments& arguments) {
  const auto path = arguments.Text(kJsonSchema);
  if (!path) return std::nullopt;
  if (path->starts_with('{') && !Exists(*path)) {
    Fail(Fault::kArgument, "--json-schema takes the name of a file; save the schema in one");
  }
  const Blob file = LoadFile(*path);
  return InFile(*path, [&] { return JsonSchema::Parse(file.bytes); });
}

void SetLayout(Engine& engine, const ChatOptions& options) {
  InFile(engine.loaded().model.checkpoint().path, [&] { engine.SetLayout(options); });
  if (options.layout.empty() && engine.layout().name() == "plain") {
    PrintNotice("this model has no chat template, so it will continue what you type");
  }
  if (options.think && !engine.layout().can_think()) {
    PrintNotice("this model's chat layout has no switch for thinking, so --think changes nothing");
  }
}

}  // namespace ullm::cli
