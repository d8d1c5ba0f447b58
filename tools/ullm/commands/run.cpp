// ullm run: continues a text.

#include <optional>
#include <string>
#include <vector>

#include "tools/console/console.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/engine_options.h"
#include "tools/ullm/common/generation.h"
#include "ullm/base/error.h"
#include "ullm/text/utf8.h"

namespace ullm::cli {
namespace {

constexpr Option kPrompt = {"-i", "--prompt", "TEXT", "the text to continue"};
constexpr Option kFile = {"-f", "--file", "FILE", "the same, from a file"};
constexpr Option kSteps = {"-n", "--steps", "N",
                           "stop at N tokens, the prompt's among them; 0 fills\n"
                           "the context",
                           256};
constexpr Option kIgnoreEos = {"", "--ignore-eos", "", "go on past the end of the text"};

std::string ReadPrompt(const Arguments& arguments) {
  if (const auto path = arguments.Text(kFile)) {
    std::string text = ReadTextFile(*path);
    if (text.empty()) PrintNotice(Format("{} is empty, so there is no prompt", *path));
    return text;
  }
  std::string text = arguments.Text(kPrompt).value_or("");
  WarnUnlessUtf8("the prompt", IsUtf8(text));
  return text;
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

void CheckFits(const Arguments& arguments, size_t prompt_size, const Session& session) {
  if (prompt_size <= session.context()) return;
  const auto path = arguments.Text(kFile);
  Fail(Fault::kContextFull, "{}the prompt has {} tokens and the context holds {} ({}); shorten it",
       path ? *path + ": " : "", prompt_size, session.context(), ContextAdvice(session));
}

// What the model was really given, made as safe to show as its own text is.
std::string Echo(const Tokenizer& tokenizer, std::span<const Token> prompt) {
  Utf8Stream characters;
  const std::string text = characters.Push(tokenizer.Decode(prompt, /*starts_text=*/true));
  return text + characters.Finish();
}

// Scripts written for llama2.c look for the words at the end.
std::string Summary(const Session& session, const Sampler& sampler, const Outcome& outcome) {
  const SamplerOptions& sampling = sampler.options();
  const Timing& pace = outcome.generation.tokens > 0 ? outcome.generation : outcome.prompt;
  return Format("{}{}; prompt: {} at {:.1f} tok/s; generated: {}, achieved tok/s: {:.2f}",
                DescribeEngine(session),
                sampling.temperature > 0 ? Format(", seed {}", sampling.seed) : "",
                outcome.prompt.tokens, outcome.prompt.rate(), outcome.tokens.size(), pace.rate());
}

void Run(const Arguments& arguments) {
  arguments.RefuseTogether(kPrompt, kFile);
  arguments.RefuseTogether(kSteps, kMaxTokens);
  const SamplerOptions sampling = ReadSamplerOptions(arguments, {});
  const SessionOptions engine = ReadSessionOptions(arguments);
  const auto steps = arguments.Whole<size_t>(kSteps);
  StopRules rules = ReadStopRules(arguments);
  rules.ignore_ends = arguments.Has(kIgnoreEos);
  const std::string text = ReadPrompt(arguments);

  const Model model(OpenCheckpoint(arguments.operands()[0], ReadLoadOptions(arguments)));
  const Tokenizer tokenizer = TokenizerOf(model);
  const std::vector<Token> prompt = EncodePrompt(tokenizer, text);
  Session session(model, engine);
  CheckFits(arguments, prompt.size(), session);
  if (!arguments.Has(kMaxTokens)) rules.max_tokens = NewTokensFor(steps, prompt.size());
  NoteShortfalls(session, engine);

  PromptProgress progress;
  Callbacks callbacks;
  callbacks.on_text = Print;
  callbacks.on_progress = [&](size_t done, size_t total) {
    progress.Update(done, total);
    if (done == total) Print(Echo(tokenizer, prompt));
  };
  Sampler sampler(sampling, session.kernels());
  const Outcome outcome = Generate(session, tokenizer, sampler, prompt, rules, callbacks);
  Print("\n");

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
           {{"Options", {kPrompt, kFile, kSteps, kMaxTokens, kIgnoreEos, kTokenizer}},
            SamplingOptions({}),
            EngineOptions()}},
          Run};
}

}  // namespace ullm::cli
