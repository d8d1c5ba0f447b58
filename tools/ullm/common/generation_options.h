// The options of the commands that generate text, apart from sampling.
#ifndef TOOLS_ULLM_COMMON_GENERATION_OPTIONS_H_
#define TOOLS_ULLM_COMMON_GENERATION_OPTIONS_H_

#include <memory>
#include <optional>

#include "tools/console/options.h"
#include "ullm/engine/engine.h"
#include "ullm/generate/json_schema/schema.h"

namespace ullm::cli {

inline constexpr Option kDraft = {"", "--draft", "SOURCE",
                                  "what guesses the next tokens: context (default),\nnone, or a "
                                  "smaller model with the same vocabulary"};
inline constexpr Option kDraftTokens = {"", "--draft-tokens", "N", "the most guesses in a pass",
                                        kDefaultDraftTokens};
inline constexpr Option kTemplate = {
    "", "--template", "NAME",
    "the chat layout, such as chatml, llama3 or plain;\ndefault: from the model's chat template"};
inline constexpr Option kThink = {"", "--think", "", "let the model think before it replies"};
inline constexpr Option kJsonLines = {"", "--json", "", "print one line of JSON for each reply"};
inline constexpr Option kJsonSchema = {"", "--json-schema", "FILE",
                                       "write only JSON that this schema accepts"};
inline constexpr Option kPromptCache = {
    "", "--prompt-cache", "FILE",
    "keep the KV cache in FILE, so that the next run\nreads only what is new"};

inline constexpr std::string_view kPromptHint =
    "a prompt goes after -i, in quotes if it has spaces";

// EngineOptions(), with --draft and --draft-tokens.
OptionGroup GeneratingEngineOptions();

// OpenCheckpoint(), with the tokenizer.
std::shared_ptr<const LoadedModel> OpenModel(const std::string& path, const LoadOptions& options);

// Opens the draft model, if there is one.
DraftOptions ReadDraftOptions(const Arguments& arguments);
ChatOptions ReadChatOptions(const Arguments& arguments);
std::optional<JsonSchema> ReadJsonSchema(const Arguments& arguments);

// Engine::SetLayout(), with a notice if the model has no chat template or cannot think.
void SetLayout(Engine& engine, const ChatOptions& options);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_GENERATION_OPTIONS_H_
