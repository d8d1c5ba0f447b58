#include "tools/ullm/common/sampling_options.h"

#include "tools/console/console.h"
#include "ullm/base/error.h"
#include "ullm/generate/stop_filter.h"

namespace ullm::cli {
namespace {

constexpr Option kTemperature = {"-t", "--temperature", "T", "0 takes the likeliest token"};
constexpr Option kTopK = {"", "--top-k", "N", "keep the N likeliest; 0 is off"};
constexpr Option kTopP = {"-p", "--top-p", "P", "keep P of the probability; 1 is off"};
constexpr Option kMinP = {"", "--min-p", "P", "drop those under P times the best"};
constexpr Option kRepeatPenalty = {"", "--repeat-penalty", "X", "on the last 64 tokens; 1 is off"};
constexpr Option kSeed = {"-s", "--seed", "N", "default: from the clock"};
constexpr Option kStop = {"", "--stop", "TEXT", "stop before TEXT; may be given several times"};

template <class Value>
Option WithDefault(Option option, Value value) {
  option.fallback = static_cast<float>(value);
  return option;
}

// In llama.cpp, -p is the prompt and -t is the thread count.
void CheckLlamaCppHabits(const Arguments& arguments) {
  if (arguments.Spelling(kTopP) == kTopP.letter) {
    const std::string value = arguments.Text(kTopP).value_or("");
    if (value.find_first_not_of("0123456789.,eE+-") != std::string::npos) {
      Fail(Fault::kArgument, "-p is top-p, a number from 0 to 1, not {}; a prompt goes after -i",
           Quote(value));
    }
  }
  if (arguments.Spelling(kTemperature) == kTemperature.letter) {
    const std::string value = arguments.Text(kTemperature).value_or("");
    if (value.find_first_not_of("0123456789") == std::string::npos &&
        arguments.Real(kTemperature, 0) >= 2) {
      PrintNotice(Format("-t {0} sets the temperature; for threads, use --threads {0}", value));
    }
  }
}

}  // namespace

OptionGroup SamplingOptions(const SamplerOptions& defaults) {
  return {"Sampling",
          {WithDefault(kTemperature, defaults.temperature), WithDefault(kTopK, defaults.top_k),
           WithDefault(kTopP, defaults.top_p), WithDefault(kMinP, defaults.min_p),
           WithDefault(kRepeatPenalty, defaults.repeat_penalty), kSeed, kStop}};
}

SamplerOptions ReadSamplerOptions(const Arguments& arguments, const SamplerOptions& defaults) {
  CheckLlamaCppHabits(arguments);
  return {
      .repeat_penalty = arguments.Real(kRepeatPenalty, 0.01F).value_or(defaults.repeat_penalty),
      .temperature = arguments.Real(kTemperature, 0).value_or(defaults.temperature),
      .top_k = arguments.Whole<size_t>(kTopK).value_or(defaults.top_k),
      .top_p = arguments.Real(kTopP, 0, 1).value_or(defaults.top_p),
      .min_p = arguments.Real(kMinP, 0, 1).value_or(defaults.min_p),
      .seed = arguments.Whole<uint64_t>(kSeed).value_or(defaults.seed),
  };
}

StopRules ReadStopRules(const Arguments& arguments, StopRules defaults) {
  defaults.max_tokens = arguments.Whole<size_t>(kMaxTokens, 1).value_or(defaults.max_tokens);
  if (arguments.Has(kStop)) defaults.texts = arguments.Texts(kStop);
  CheckStopTexts(defaults.texts);
  return defaults;
}

std::string DescribeSampling(const SamplerOptions& options) {
  return Format("-t {} --top-k {} -p {} --min-p {} --repeat-penalty {}", options.temperature,
                options.top_k, options.top_p, options.min_p, options.repeat_penalty);
}

}  // namespace ullm::cli
