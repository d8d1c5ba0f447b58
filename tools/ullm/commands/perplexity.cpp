// ullm perplexity: how well a model predicts a text.

#include "ullm/quantize/perplexity.h"

#include <algorithm>
#include <string>
#include <vector>

#include "tools/console/console.h"
#include "tools/console/progress.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/engine_options.h"
#include "tools/ullm/common/generation.h"
#include "ullm/base/error.h"
#include "ullm/formats/json/json.h"

namespace ullm::cli {
namespace {

constexpr Option kFile = {"-f", "--file", "FILE", "the text, in chunks of --ctx tokens (512)"};

constexpr size_t kUsualChunk = 512;  // llama.cpp's.

Perplexity MeasureWithProgress(Session& session, std::span<const Token> tokens) {
  Progress progress("Scoring");
  return MeasurePerplexity(session, tokens, [&](size_t done, size_t total, const Perplexity& now) {
    progress.Update(done, total, now.scored_tokens > 0 ? Format("{:.4f} so far", now.value) : "");
  });
}

std::string AsJson(const Perplexity& result, size_t context) {
  return Json(Json::Object{{"perplexity", result.value},
                           {"standard_error", result.standard_error},
                           {"context", context},
                           {"chunks", result.chunks},
                           {"scored_tokens", result.scored_tokens}})
      .Dump();
}

void Measure(const Arguments& arguments) {
  const auto path = arguments.Text(kFile);
  if (!path) Fail(Fault::kArgument, "the text is missing; give it with -f FILE");
  SessionOptions engine = ReadSessionOptions(arguments);
  const auto chunk = arguments.Whole<size_t>(kContext, kShortestPerplexityChunk);
  const std::string text = ReadTextFile(*path);

  const Model model(OpenCheckpoint(arguments.operands()[0], ReadLoadOptions(arguments)));
  const std::vector<Token> tokens = EncodePrompt(TokenizerOf(model), text);
  engine.context = chunk.value_or(std::min(kUsualChunk, model.shape().context));
  Session session(model, engine);
  if (tokens.size() < session.context()) {
    Fail(Fault::kMalformed,
         "{}: it has {} tokens and a chunk needs {}; use a longer text or a smaller --ctx", *path,
         tokens.size(), session.context());
  }
  NoteShortfalls(session, engine);

  const Perplexity result = MeasureWithProgress(session, tokens);
  PrintStatus(Format("{}; scored {} tokens in {} of {}", DescribeEngine(session),
                     result.scored_tokens, Count(result.chunks, "chunk"), session.context()));
  Print(arguments.Has(kJson)
            ? AsJson(result, session.context()) + '\n'
            : Format("perplexity: {:.4f} +/- {:.4f}\n", result.value, result.standard_error));
}

}  // namespace

Command PerplexityCommand() {
  return {{"ullm perplexity",
           "Measure how well a model predicts a text, as llama.cpp does",
           {"MODEL"},
           {{"Options", {kFile, kJson, kTokenizer}}, EngineOptions()}},
          Measure};
}

}  // namespace ullm::cli
