// ullm run: continues a text.

#include <optional>
#include <string>
#include <vector>

#include "tools/console/console.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/context_limit.h"
#include "tools/ullm/common/engine_options.h"
#include "tools/ullm/common/generation_options.h"
#include "tools/ullm/common/outcome_json.h"
#include "tools/ullm/common/prompt_cache.h"
#include "tools/ullm/common/sampling_options.h"
#include "tools/ullm/common/status.h"
#include "tools/ullm/common/text_input.h"
#include "ullm/base/error.h"
#include "ullm/base/utf8.h"

namespace ullm::cli {
namespace {

constexpr Option kPrompt = {"-i", "--prompt", "TEXT", "the text to continue"};
constexpr Option kFile = {"-f", "--file", "FILE", "the same, from a file; - is standard input"};
constexpr Option kSteps = {"-n", "--steps", "N",
                           "stop at N tokens, the prompt's among them; 0 fills\n"
                           "the context",
                           256};
constexpr Option kIgnoreEos = {"", "--ignore-eos", "", "go on past the end of the text"};
constexpr Option kNoEcho = {"", "--no-echo", "", "print only the new text, without the prompt"};

std::vector<Token> ReadPrompt(const Arguments& arguments, const Engine& engine) {
  if (const auto path = arguments.Text(kFile)) {
    const std::string name = NameOfInput(*path);
    const std::string text = ReadTextFile(*path, "the prompt", FitsContext(engine, "the prompt"));
    if (text.empty()) PrintNotice(Format("{} is empty, so there is no prompt", name));
    return InFile(name, [&] { return engine.EncodePrompt(text); });
  }
  const std::string text = arguments.Text(kPrompt).value_or("");
  WarnUnlessUtf8("the prompt", IsUtf8(text));
  return engine.EncodePrompt(text);
}

// As in llama2.c, a step is a token that goes through the model, and each gives one more token.
size_t NewTokensFor(std::optional<size_t> typed_steps, size_t prompt_size) {
  if (typed_steps == 0) return StopRules().max_tokens;
  const size_t steps = typed_steps.value_or(static_cast<size_t>(*kSteps.fallback));
  if (prompt_size <= steps) return steps - prompt_size + 1;
  if (!typed_steps) return steps;
  Fail(Fault::kArgument,
       "-n {} counts the prompt, which has {} tokens already; --max-tokens counts new ones only",
       steps, prompt_size);
}

// Scripts written for llama2.c look for the words at the end.
std::string Summary(const Session& session, const Sampler& sampler, const Outcome& outcome) {
  const SamplerOptions& sampling = sampler.options();
  const Timing& pace = outcome.generation.tokens > 0 ? outcome.generation : outcome.prompt;
  return Format(
      "{}{}; {:.2f} tokens a pass; {}prompt: {} at {:.1f} tok/s; generated: {}, achieved tok/s: "
      "{:.2f}",
      DescribeEngine(session), sampling.temperature > 0 ? Format(", seed {}", sampling.seed) : "",
      outcome.tokens_per_pass(),
      outcome.cached_tokens > 0 ? Format("cached: {}; ", outcome.cached_tokens) : "",
      outcome.prompt.tokens, outcome.prompt.rate(), outcome.tokens.size(), pace.rate());
}

void Run(const Arguments& arguments) {
  arguments.RefuseTogether(kPrompt, kFile);
  arguments.RefuseTogether(kSteps, kMaxTokens);
  const SamplerOptions sampling = ReadSamplerOptions(arguments, {});
  const SessionOptions session_options = ReadSessionOptions(arguments);
  const auto steps = arguments.Whole<size_t>(kSteps);
  StopRules rules = ReadStopRules(arguments);
  rules.ignore_ends = arguments.Has(kIgnoreEos);
  const std::optional<JsonSchema> schema = ReadJsonSchema(arguments);
  const DraftOptions draft = ReadDraftOptions(arguments);
  const bool json = arguments.Has(kJsonLines);
  const bool echoes = !json && !schema && !arguments.Has(kNoEcho);

  Engine engine(OpenModel(arguments.operands()[0], ReadLoadOptions(arguments)), session_options,
                draft);
  const Session& session = engine.session();
  const auto prompt = WithContextAdvice(session, [&] { return ReadPrompt(arguments, engine); });
  if (!arguments.Has(kMaxTokens)) rules.max_tokens = NewTokensFor(steps, prompt.size());
  NoteShortfalls(session, session_options);
  PromptCache cache(engine.session(), arguments.Text(kPromptCache).value_or(""));
  cache.Load(prompt);

  PromptProgress progress;
  Callbacks callbacks;
  if (!json) callbacks.on_text = [](std::string_view text) { Print(PrintableText(text)); };
  callbacks.on_progress = [&](size_t done, size_t total) {
    progress.Update(done, total);
    if (done < total) return;
    cache.Save();  // Now too, because Ctrl-C or a closed pipe may end the run.
    if (echoes) {
      Print(PrintableText(engine.loaded().tokenizer.Decode(prompt, /*starts_text=*/true)));
    }
  };
  Sampler sampler(sampling, session.kernels());
  const Outcome outcome = engine.Complete(prompt, {.sampler = sampler,
                                                   .stop = rules,
                                                   .callbacks = callbacks,
                                                   .schema = schema ? &*schema : nullptr});
  Print(json ? JsonLine(outcome) : "\n");
  cache.Save();

  if (outcome.reason == StopReason::kContextFull) {
    PrintNotice(Format("stopped at the end of the context, which holds {} tokens ({})",
                       session.context(), ContextAdvice(session)));
  }
  PrintStatus(Paint(Style::kDim, Summary(session, sampler, outcome), platform::kStandardError));
}

}  // namespace

Command RunCommand() {
  return {{"ullm run",
           "Continue a text",
           {"MODEL"},
           {{"Options", {kPrompt, kFile, kSteps, kMaxTokens, kIgnoreEos, kPromptCache, kTokenizer}},
            {"Output", {kNoEcho, kJsonLines, kJsonSchema}},
            SamplingOptions({}),
            GeneratingEngineOptions()},
           kPromptHint},
          Run};
}

}  // namespace ullm::cli
