#include "tools/ullm/common/generation.h"

#include <utility>

#include "tools/console/console.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/generate/stop_filter.h"
#include "ullm/text/text_file.h"

namespace ullm::cli {
namespace {

constexpr Option kTemperature = {"-t", "--temperature", "T", "0 takes the likeliest token"};
constexpr Option kTopK = {"", "--top-k", "N", "keep the N likeliest; 0 is off"};
constexpr Option kTopP = {"-p", "--top-p", "P", "keep P of the probability; 1 is off"};
constexpr Option kMinP = {"", "--min-p", "P", "drop those under P times the best"};
constexpr Option kRepeatPenalty = {"", "--repeat-penalty", "X", "on the last 64 tokens; 1 is off"};
constexpr Option kSeed = {"-s", "--seed", "N", "default: from the clock"};
constexpr Option kStop = {"", "--stop", "TEXT", "stop before TEXT; may be given several times"};

// An old machine takes seconds over a prompt of this length.
constexpr size_t kLongPrompt = 32;

template <class Value>
Option WithDefault(Option option, Value value) {
  option.fallback = static_cast<float>(value);
  return option;
}

}  // namespace

OptionGroup SamplingOptions(const SamplerOptions& defaults) {
  return {"Sampling",
          {WithDefault(kTemperature, defaults.temperature), WithDefault(kTopK, defaults.top_k),
           WithDefault(kTopP, defaults.top_p), WithDefault(kMinP, defaults.min_p),
           WithDefault(kRepeatPenalty, defaults.repeat_penalty), kSeed, kStop}};
}

SamplerOptions ReadSamplerOptions(const Arguments& arguments, const SamplerOptions& defaults) {
  return {
      .repeat_penalty = arguments.Real(kRepeatPenalty, 0.01F).value_or(defaults.repeat_penalty),
      .temperature = arguments.Real(kTemperature, 0).value_or(defaults.temperature),
      .top_k = arguments.Whole<size_t>(kTopK).value_or(defaults.top_k),
      .top_p = arguments.Real(kTopP, 0, 1).value_or(defaults.top_p),
      .min_p = arguments.Real(kMinP, 0, 1).value_or(defaults.min_p),
      .seed = arguments.Whole<uint64_t>(kSeed).value_or(defaults.seed),
  };
}

StopRules ReadStopRules(const Arguments& arguments) {
  StopRules rules;
  rules.max_tokens = arguments.Whole<size_t>(kMaxTokens, 1).value_or(rules.max_tokens);
  rules.texts = arguments.Texts(kStop);
  CheckStopTexts(rules.texts);
  return rules;
}

Tokenizer TokenizerOf(const Model& model) {
  return InFile(model.checkpoint().path, [&] { return Tokenizer(model.vocabulary()); });
}

void WarnUnlessUtf8(std::string_view source, bool is_utf8) {
  if (is_utf8) return;
  PrintNotice(Format("{} is not UTF-8, so the model may misread it; give it as UTF-8", source));
}

std::string ReadTextFile(const std::string& path) {
  FileText file = CleanText(LoadFile(path, Access::kRead).bytes);
  WarnUnlessUtf8(path, file.is_utf8);
  return std::move(file.text);
}

std::string Count(size_t count, std::string_view noun) {
  return Format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string DescribeEngine(const Session& session) {
  return Format("{} kernels, {}", session.kernels().name,
                Count(static_cast<size_t>(session.threads()), "thread"));
}

std::string ContextAdvice(const Session& session) {
  const size_t most = session.model().shape().context;
  if (session.context() >= most) return "this model has no more";
  return Format("--ctx can raise it to {}", most);
}

void PromptProgress::Update(size_t done, size_t total) {
  if (done == 0 && total >= kLongPrompt) progress_.emplace(Format("Reading {} tokens", total));
  if (done == total) Clear();
  if (progress_) progress_->Update(done, total);
}

}  // namespace ullm::cli
