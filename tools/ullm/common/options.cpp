// The options that several commands share.
#include "platform/platform.h"
#include "tools/console/console.h"
#include "tools/ullm/common/common.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/chat/template.h"

namespace ullm::cli {
namespace {

constexpr Option kTemperature = {"-t", "--temperature", "T", "0 takes the likeliest token"};
constexpr Option kTopP = {"-p", "--top-p", "P", "keep P of the probability; 1 is off"};
constexpr Option kSeed = {"-s", "--seed", "N", "default: from the clock"};
constexpr Option kStop = {"", "--stop", "TEXT", "stop before TEXT; may be given several times"};

// Calls visit(option, member, least, most) for each option of sampling that has a default.
void ForEachSetting(auto& sampling, const auto& visit) {
  constexpr float kAny = std::numeric_limits<float>::max();
  visit(kTemperature, sampling.temperature, 0, kAny);
  visit({"", "--top-k", "N", "keep the N likeliest; 0 is off"}, sampling.top_k, 0, kAny);
  visit(kTopP, sampling.top_p, 0, 1);
  visit({"", "--min-p", "P", "drop those under P times the best"}, sampling.min_p, 0, 1);
  visit({"", "--repeat-penalty", "X", "on the last 64 tokens; 1 is off"}, sampling.repeat_penalty,
        0.01F, kAny);
  visit({"", "--frequency-penalty", "X", "for each earlier use of a token"},
        sampling.frequency_penalty, -2, 2);
  visit({"", "--presence-penalty", "X", "the same, once for any use"}, sampling.presence_penalty,
        -2, 2);
}

// In llama.cpp, -p is the prompt and -t is the thread count.
void CheckLlamaCppHabits(const Arguments& arguments) {
  const std::string top_p = arguments.Text(kTopP).value_or("");
  if (arguments.HasLetter(kTopP) &&
      top_p.find_first_not_of("0123456789.,eE+-") != std::string::npos) {
    Fail(Fault::kArgument, "-p is top-p, a number from 0 to 1, not {}; a prompt goes after -i",
         Quote(top_p));
  }
  const auto count = ParseNumber<uint64_t>(arguments.Text(kTemperature).value_or(""));
  if (arguments.HasLetter(kTemperature) && count >= 2U) {
    PrintNotice(Format("-t {0} sets the temperature; for threads, use --threads {0}", *count));
  }
}

}  // namespace

LoadOptions ReadLoadOptions(const Arguments& arguments) {
  LoadOptions options;
  options.tokenizer_path = arguments.Text(kTokenizer).value_or("");
  if (arguments.Has(kNoMmap)) options.access = Access::kRead;
  return options;
}

RunOptions ReadRunOptions(const Arguments& arguments) {
  RunOptions options;
  options.threads = arguments.Whole<int>(kThreads, 1, kMostThreads).value_or(0);
  options.context = arguments.Whole<size_t>(kContext, 1).value_or(0);
  if (const auto name = arguments.Text(kKernels)) options.kernels = &ChooseKernels(*name);
  if (const auto name = arguments.Text(kKv)) options.kv = ChooseKvType(*name);
  return options;
}

Checkpoint OpenCheckpoint(const std::string& path, const LoadOptions& options) {
  ExitIfFileShrinks(path);
  Checkpoint checkpoint = LoadCheckpoint(path, options);
  for (const std::string& warning : checkpoint.warnings) PrintNotice(warning);
  return checkpoint;
}

void NoteShortfalls(const Transformer& transformer, const RunOptions& options) {
  const int wanted = options.threads > 0 ? options.threads : platform::CpuCount();
  if (transformer.threads() < wanted) {
    PrintNotice(
        Format("could not start {} threads; going on with {}", wanted, transformer.threads()));
  }
  if (const size_t trained = transformer.model().shape().context;
      transformer.plan().context > trained) {
    PrintNotice(Format("the model was trained on {} tokens, and may ramble past that", trained));
  }
}

OptionGroup GeneratingEngineOptions() {
  OptionGroup group = EngineOptions();
  group.options.insert(group.options.end(), {kDraft, kDraftTokens});
  return group;
}

std::shared_ptr<const LoadedModel> OpenModel(const std::string& path, const LoadOptions& options) {
  Checkpoint checkpoint = OpenCheckpoint(path, options);
  constexpr uint64_t kQuickAnyway = 16'000'000;  // Bytes.
  const TypeStats main = CountWeights(checkpoint).types.front();
  const bool is_16_bit = main.type == TensorType::kF16 || main.type == TensorType::kBf16;
  if (platform::kIsPowerPc && is_16_bit && main.bytes > kQuickAnyway) {
    PrintNotice(Format(
        "16-bit weights are slow here; for about twice the speed: ullm convert {} {} --type q8_0",
        ShellWord(path), ShellWord(BaseName(checkpoint.name) + "-q8_0.gguf")));
  }
  return std::make_shared<const LoadedModel>(std::move(checkpoint));
}

DraftOptions ReadDraftOptions(const Arguments& arguments) {
  DraftOptions options;
  options.tokens =
      arguments.Whole<size_t>(kDraftTokens, 0, kMostDraftTokens).value_or(options.tokens);
  const std::string source = arguments.Text(kDraft).value_or("auto");
  if (source == "none") return {.tokens = 0};
  options.phrases = source != "context";
  if (source == "auto" || source == "context") return options;
  if (source.find_first_of("./") == std::string::npos && !Exists(source)) {
    // In llama.cpp, --draft takes the number of guesses.
    Fail(Fault::kArgument,
         "--draft takes auto, context, none or a model, not {}; the number of guesses is "
         "--draft-tokens N",
         Quote(source));
  }
  options.model = OpenModel(source, ReadLoadOptions(arguments));
  return options;
}

ChatOptions ReadChatOptions(const Arguments& arguments) {
  const auto name = arguments.Text(kTemplate);
  return {.source = name ? ReadTemplate(*name) : "", .think = arguments.Has(kThink)};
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

void CheckChatOptions(const Engine& engine, const ChatOptions& options) {
  const Request request = {.chat = options};
  InFile(engine.model().checkpoint().path, [&] {
    const ChatTemplate chat(engine.tokenizer(), request);
    chat.Check();
    if (options.source.empty() && engine.tokenizer().vocabulary().chat_template.empty()) {
      PrintNotice("this model has no chat template, so it will continue what you type");
    }
    if (options.think && !chat.can_think()) {
      PrintNotice("the chat template has no switch for thinking, so --think changes nothing");
    }
  });
}

OptionGroup SamplingOptions(const SamplerOptions& defaults) {
  OptionGroup group = {"Sampling", {}};
  ForEachSetting(defaults, [&](const Option& option, auto value, float, float) {
    group.options.emplace_back(option).fallback = static_cast<float>(value);
  });
  group.options.insert(group.options.end(), {kSeed, kStop});
  return group;
}

SamplerOptions ReadSamplerOptions(const Arguments& arguments, SamplerOptions sampling) {
  CheckLlamaCppHabits(arguments);
  ForEachSetting(sampling, [&]<class T>(const Option& option, T& value, float least, float most) {
    if constexpr (std::is_integral_v<T>) value = arguments.Whole<T>(option).value_or(value);
    if constexpr (!std::is_integral_v<T>) {
      value = arguments.Real(option, least, most).value_or(value);
    }
  });
  sampling.seed = arguments.Whole<uint64_t>(kSeed).value_or(sampling.seed);
  return sampling;
}

StopRules ReadStopRules(const Arguments& arguments, StopRules defaults) {
  defaults.max_tokens = arguments.Whole<size_t>(kMaxTokens, 1).value_or(defaults.max_tokens);
  if (arguments.Has(kStop)) defaults.texts = arguments.Texts(kStop);
  CheckStopTexts(defaults.texts);
  return defaults;
}

}  // namespace ullm::cli
