// ullm perplexity: how well a model predicts a text.

#include "ullm/quantize/perplexity.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tools/console/console.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/common.h"
#include "ullm/base/error.h"
#include "ullm/base/json.h"
#include "ullm/chat/template.h"
#include "ullm/engine/engine.h"

namespace ullm::cli {
namespace {

constexpr Option kScoredFile = {"-f", "--file", "FILE",
                                "the text, in chunks of --ctx tokens (512)"};
constexpr Option kChunks = {"", "--chunks", "N", "score only the first N chunks"};
constexpr Option kAgainst = {"", "--against", "ORIGINAL",
                             "add the KL divergence from this model, and how\n"
                             "often their likeliest tokens agree"};

constexpr size_t kUsualChunk = 512;  // llama.cpp's.

// The model to compare against. It keeps its own kind of KV cache, whatever --kv says.
struct Original {
  Original(const std::string& path, const LoadOptions& load, const Transformer& compared)
      : model(OpenCheckpoint(path, load)),
        transformer(model, {.context = compared.plan().context,
                            .threads = compared.threads(),
                            .kernels = &compared.kernels(),
                            .kv = std::nullopt}) {
    if (const size_t rows = compared.model().shape().vocab; model.shape().vocab != rows) {
      Fail(Fault::kMalformed, "{}: it has {} tokens, and the model to compare with it has {}", path,
           model.shape().vocab, rows);
    }
    InFile(path, [&] {
      RequireSameVocabulary(model.vocabulary(), compared.model().vocabulary(), SIZE_MAX);
    });
  }

  Model model;
  Transformer transformer;
};

std::string AsJson(const Perplexity& result, size_t context, bool compared) {
  json::Value report = {{"perplexity", result.value},
                        {"standard_error", result.standard_error},
                        {"context", context},
                        {"chunks", result.chunks},
                        {"scored_tokens", result.scored_tokens}};
  if (compared) {
    report["kl_divergence"] = result.kl_divergence;
    report["kl_standard_error"] = result.kl_standard_error;
    report["same_top"] = result.same_top;
  }
  if (result.shortlist_loss) report["shortlist_loss"] = *result.shortlist_loss;
  return json::Dump(report) + '\n';
}

std::string AsLines(const Perplexity& result, bool compared) {
  std::string text = Format("perplexity: {:.4f} +/- {:.4f}\n", result.value, result.standard_error);
  if (compared) {
    text += Format("KL divergence: {:.5f} +/- {:.5f}\nsame top token: {:.1f}%\n",
                   result.kl_divergence, result.kl_standard_error, 100 * result.same_top);
  }
  if (result.shortlist_loss) {
    text += Format("lost by the shortlist: {:.3f}%\n", 100 * *result.shortlist_loss);
  }
  return text;
}

void Score(const Arguments& arguments) {
  const auto path = arguments.Text(kScoredFile);
  if (!path) Fail(Fault::kArgument, "the text is missing; give it with -f FILE");
  RunOptions engine = ReadRunOptions(arguments);
  const auto chunk = arguments.Whole<size_t>(kContext, kShortestPerplexityChunk);
  const auto chunks = arguments.Whole<size_t>(kChunks, 1);
  const std::string text = ReadTextFile(*path);

  const LoadOptions load = ReadLoadOptions(arguments);
  const LoadedModel loaded(OpenCheckpoint(arguments.operands()[0], load));
  std::vector<Token> tokens = EncodePrompt(loaded.tokenizer, text);
  engine.context = chunk.value_or(std::min(kUsualChunk, loaded.model.shape().context));
  Transformer transformer(loaded.model, engine);
  if (tokens.size() < engine.context) {
    Fail(Fault::kMalformed,
         "{}: it has {} tokens and a chunk needs {}; use a longer text or a smaller --ctx", *path,
         tokens.size(), engine.context);
  }
  if (chunks && *chunks < tokens.size() / engine.context) {
    tokens.resize(*chunks * engine.context);
  }
  std::optional<Original> original;
  if (const auto against = arguments.Text(kAgainst)) original.emplace(*against, load, transformer);
  NoteShortfalls(transformer, engine);

  const Perplexity result = [&] {
    Progress progress("Scoring");
    const auto show = [&](size_t done, size_t total, const Perplexity& now) {
      progress.Update(done, total, now.scored_tokens > 0 ? Format("{:.4f} so far", now.value) : "");
    };
    return MeasurePerplexity(transformer, tokens, original ? &original->transformer : nullptr,
                             show);
  }();
  PrintStatus(Format("{}; scored {} tokens in {} of {}", DescribeEngine(transformer),
                     result.scored_tokens, Count(result.chunks, "chunk"), engine.context));
  Print(arguments.Has(kJson) ? AsJson(result, engine.context, original.has_value())
                             : AsLines(result, original.has_value()));
}

}  // namespace

Command PerplexityCommand() {
  return {{"ullm perplexity",
           "Measure how well a model predicts a text, as llama.cpp does",
           {"MODEL"},
           {{"Options", {kScoredFile, kChunks, kAgainst, kJson, kTokenizer}}, EngineOptions()}},
          Score};
}

}  // namespace ullm::cli
