// ullm run: continues a text.

#include <optional>
#include <string>
#include <vector>

#include "tools/console/console.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/common.h"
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

// Sets the request's text, and returns its tokens.
std::vector<Token> ReadPrompt(const Arguments& arguments, const Engine& engine, Request& request) {
  const auto encode = [&] { return Prompt(engine.tokenizer(), request, engine.context()).tokens; };
  if (const auto path = arguments.Text(kFile)) {
    const std::string name = NameOfInput(*path);
    request.text = ReadTextFile(*path, "the prompt", FitsContext(engine, "the prompt"));
    if (request.text.empty()) PrintNotice(Format("{} is empty, so there is no prompt", name));
    return InFile(name, encode);
  }
  request.text = arguments.Text(kPrompt).value_or("");
  WarnUnlessUtf8("the prompt", IsUtf8(request.text));
  return encode();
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
std::string Summary(const Engine& engine, const SamplerOptions& sampling, const Outcome& outcome) {
  const Timing& pace = outcome.generation.tokens > 0 ? outcome.generation : outcome.prompt;
  return Format(
      "{}{}; {:.2f} tokens a pass; {}prompt: {} at {:.1f} tok/s; generated: {}, achieved tok/s: "
      "{:.2f}",
      DescribeEngine(engine.transformer()),
      sampling.temperature > 0 ? Format(", seed {}", outcome.seed) : "", outcome.tokens_per_pass(),
      outcome.cached_tokens > 0 ? Format("cached: {}; ", outcome.cached_tokens) : "",
      outcome.prompt.tokens, outcome.prompt.rate(), outcome.tokens.size(), pace.rate());
}

void Run(const Arguments& arguments) {
  arguments.RefuseTogether(kPrompt, kFile);
  arguments.RefuseTogether(kSteps, kMaxTokens);
  Request request = {.special = arguments.Has(kSpecial),
                     .sampling = ReadSamplerOptions(arguments, {}),
                     .stop = ReadStopRules(arguments),
                     .schema = ReadJsonSchema(arguments)};
  request.stop.ignore_ends = arguments.Has(kIgnoreEos);
  const RunOptions run_options = ReadRunOptions(arguments);
  const auto steps = arguments.Whole<size_t>(kSteps);
  const DraftOptions draft = ReadDraftOptions(arguments);
  const bool json = arguments.Has(kJsonLines);
  const bool echoes = !json && !request.schema && !arguments.Has(kNoEcho);

  Engine engine(OpenModel(arguments.operands()[0], ReadLoadOptions(arguments)), run_options, draft);
  const auto prompt =
      WithContextAdvice(engine, [&] { return ReadPrompt(arguments, engine, request); });
  if (!arguments.Has(kMaxTokens)) request.stop.max_tokens = NewTokensFor(steps, prompt.size());
  NoteShortfalls(engine.transformer(), run_options);
  PromptCache cache(engine, arguments.Text(kPromptCache).value_or(""));
  cache.Load(prompt);

  const auto generation = engine.Start(request);
  std::string text;
  for (std::optional<Progress> progress; generation->unread() > 0; text = generation->Next().text) {
    ShowReading(*generation, progress);
  }
  cache.Save();  // Now too, because Ctrl-C or a closed pipe may end the run.
  if (echoes) Print(PrintableText(engine.tokenizer().Decode(prompt, /*starts_text=*/true)));
  for (;; text = generation->Next().text) {
    if (!json) Print(PrintableText(text));
    if (generation->done()) break;
  }
  const Outcome& outcome = generation->outcome();
  Print(json ? JsonLine(outcome) : "\n");
  cache.Save();

  const Checkpoint& checkpoint = engine.model().checkpoint();
  if (outcome.reason == StopReason::kEndToken && outcome.tokens.size() <= 1 && !request.special &&
      !request.schema && !checkpoint.vocabulary.chat_template.empty()) {
    PrintNotice(Format("this chat model ended the text at once; for a reply, use: ullm chat {}",
                       ShellWord(checkpoint.path)));
  }
  if (outcome.reason == StopReason::kContextFull) {
    PrintNotice(Format("stopped at the end of the context, which holds {} tokens ({})",
                       engine.context(), ContextAdvice(engine)));
  }
  PrintStatus(Summary(engine, request.sampling, outcome), Style::kDim);
}

}  // namespace

Command RunCommand() {
  return {{"ullm run",
           "Continue a text",
           {"MODEL"},
           {{"Options",
             {kPrompt, kFile, kSpecial, kSteps, kMaxTokens, kIgnoreEos, kPromptCache, kTokenizer}},
            {"Output", {kNoEcho, kJsonLines, kJsonSchema}},
            SamplingOptions({}),
            GeneratingEngineOptions()},
           kPromptHint},
          Run};
}

}  // namespace ullm::cli
