// The options that several commands share, and what they come to.
#ifndef TOOLS_ULLM_COMMON_OPTIONS_H_
#define TOOLS_ULLM_COMMON_OPTIONS_H_

#include <memory>
#include <optional>

#include "tools/console/options.h"
#include "ullm/engine/engine.h"

namespace ullm::cli {

// The model and the machine

inline constexpr Option kTokenizer = {"-z", "--tokenizer", "FILE",
                                      "default: in the model, or beside it"};
inline constexpr Option kSpecial = {"", "--special", "", "read control tokens in the text as such"};
inline constexpr Option kJson = {"", "--json", "", "print JSON"};

inline constexpr Option kThreads = {"", "--threads", "N", "default: one for each CPU"};
inline constexpr Option kContext = {"", "--ctx", "N", "tokens that the context holds"};
inline constexpr Option kKernels = {"", "--kernels", "SET",
                                    "auto (default), scalar, altivec, vsx or avx2"};
inline constexpr Option kKv = {"", "--kv", "TYPE",
                               "the KV cache: f32, q8, or auto (default), which is\n"
                               "q8 for a quantised model"};
inline constexpr Option kNoMmap = {"", "--no-mmap", "", "read the model instead of mapping it"};

inline OptionGroup EngineOptions() {
  return {"Engine", {kThreads, kContext, kKernels, kKv, kNoMmap}};
}

// Whatever was not typed, or is not among a command's options, keeps its default.
LoadOptions ReadLoadOptions(const Arguments& arguments);
RunOptions ReadRunOptions(const Arguments& arguments);

void PrintWarnings(const std::string& path, const Vocabulary& vocabulary);

// LoadCheckpoint, with its warnings printed, and a message ready in case the mapped file shrinks.
Checkpoint OpenCheckpoint(const std::string& path, const LoadOptions& options);

// Says so if the system gave fewer threads, or the model knows a shorter context, than was asked.
void NoteShortfalls(const Transformer& transformer, const RunOptions& options);

// Generating

inline constexpr Option kDraft = {"", "--draft", "SOURCE",
                                  "what guesses the next tokens: auto (default),\n"
                                  "context, none, or a smaller model with the same\nvocabulary"};
inline constexpr Option kDraftTokens = {"", "--draft-tokens", "N", "the most guesses in a pass",
                                        kDefaultDraftTokens};
inline constexpr Option kTemplate = {
    "", "--template", "NAME|FILE",
    "a name such as chatml or plain, or a Jinja file;\ndefault: the model's own chat template"};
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

// An Error if the model's template is unknown, and a notice if it has none or cannot think.
void CheckChatOptions(const Engine& engine, const ChatOptions& options);

// Sampling and stopping

inline constexpr Option kMaxTokens = {"", "--max-tokens", "N", "stop after N new tokens"};

// The help of each gives its value in `defaults`.
OptionGroup SamplingOptions(const SamplerOptions& defaults);
SamplerOptions ReadSamplerOptions(const Arguments& arguments, const SamplerOptions& defaults);
StopRules ReadStopRules(const Arguments& arguments, StopRules defaults = {});

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_OPTIONS_H_
