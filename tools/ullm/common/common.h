// What several commands share: options, and what they read, show and save.
#ifndef TOOLS_ULLM_COMMON_COMMON_H_
#define TOOLS_ULLM_COMMON_COMMON_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/console/console.h"
#include "tools/console/options.h"
#include "ullm/base/error.h"
#include "ullm/engine/engine.h"
#include "ullm/model/kv_cache.h"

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
SamplerOptions ReadSamplerOptions(const Arguments& arguments, SamplerOptions sampling);
StopRules ReadStopRules(const Arguments& arguments, StopRules defaults = {});

// Reading, showing and saving

void WarnUnlessUtf8(std::string_view source, bool is_utf8);

// "standard input" for "-", and otherwise the path.
std::string NameOfInput(const std::string& path);

// A text file, or standard input for "-", in UTF-8 with LF line ends. Warns about other encodings
// and rich text. Errors name the file and its `role`. Reading stops as soon as `check` throws.
std::string ReadTextFile(const std::string& path, std::string_view role = "the text",
                         const SizeCheck& check = {});

// How far --ctx could raise the context, for the end of a message.
std::string ContextAdvice(const Engine& engine);

// Runs `work`. If it fails because a text does not fit, adds ContextAdvice() to the message.
template <class Work>
auto WithContextAdvice(const Engine& engine, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.fault() != Fault::kContextFull) throw;
    Fail(error.fault(), "{} ({}); shorten it", error.what(), ContextAdvice(engine));
  }
}

// Refuses a text that is far too long, before all of it is read. `role` is its name, such as "the
// prompt". Both arguments must outlive the check.
SizeCheck FitsContext(const Engine& engine, std::string_view role);

// "1 turn", "2 turns"
std::string Count(size_t count, std::string_view noun);

// "altivec kernels, 2 threads"
std::string DescribeEngine(const Transformer& transformer);

// The counts and sizes of a model's weights.
struct TypeStats {
  TensorType type = TensorType::kF32;
  size_t tensors = 0;
  uint64_t weights = 0;
  uint64_t bytes = 0;
};

struct WeightStats {
  std::string name;              // Safe to print on one line.
  std::vector<TypeStats> types;  // Largest first.
  TypeStats total;
  uint64_t token_bytes = 0;  // Of weights, read to generate one token.
};

WeightStats CountWeights(const Checkpoint& checkpoint);

// Shows how far a long prompt has been read, in a `progress` that is empty at other times.
void ShowReading(const Generation& generation, std::optional<Progress>& progress);

// What --json prints for a reply: one line, with its newline.
std::string JsonLine(const Outcome& outcome);

// An engine's CacheFile, with notices for the user. With an empty path it does nothing.
class PromptCache {
 public:
  // An `automatic` cache is one that the user did not name. A failure only turns it off.
  // `engine` must outlive this.
  PromptCache(Engine& engine, std::string path, bool automatic = false)
      : engine_(&engine), path_(std::move(path)), automatic_(automatic) {}

  // As CacheFile::Load().
  void Load(std::optional<std::span<const Token>> prompt = {});
  void Save();

 private:
  template <class Work>
  void Use(const Work& work);

  Engine* engine_;
  std::string path_;
  bool automatic_;
  std::optional<CacheFile> file_;  // Made on first use, because its fingerprint takes time.
};

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_COMMON_H_
