// ullm bench: this machine's speed, as a table to post.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "platform/platform.h"
#include "tools/console/console.h"
#include "tools/ullm/commands/bench/report.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/engine_options.h"
#include "ullm/model/random_checkpoint.h"

namespace ullm::cli {
namespace {

constexpr Option kCompare = {"", "--compare", "",
                             "try every kernel set and 1, 2, 4... threads, apart\n"
                             "from what --kernels or --threads fixes"};
constexpr Option kPromptTokens = {"-p", "--prompt-tokens", "N",
                                  "the prompt's length; 0 skips it. Default: what fits\n"
                                  "in the time. -p 512 -n 128 is llama-bench's test"};
constexpr Option kGenTokens = {"-n", "--gen-tokens", "N", "likewise, the tokens to generate"};
constexpr Option kDepth = {"-d", "--depth", "N", "tokens already in the context (default 0)"};
constexpr Option kBaseline = {"", "--baseline", "FILE",
                              "show the change from a run saved with --json"};

// For all of a model's rows together. Loading and the bandwidth test have the rest of a minute.
constexpr double kSeconds = 30;

// The shape of llama2.c's stories42M, in the order of a download: 24 MB, beyond any Mac's cache.
constexpr RandomModel kStandIn = {.shape = {.dim = 512,
                                            .hidden = 1376,
                                            .layers = 8,
                                            .heads = 8,
                                            .kv_heads = 8,
                                            .head_size = 64,
                                            .vocab = 32000,
                                            .context = 1024},
                                  .type = TensorType::kQ4_0};

std::vector<SessionOptions> ListTrials(const Arguments& arguments, const SessionOptions& typed) {
  if (!arguments.Has(kCompare)) return {typed};
  std::vector<int> thread_counts = {typed.threads != 0 ? typed.threads : platform::CpuCount()};
  for (int count = 1; typed.threads == 0 && count < platform::CpuCount(); count *= 2) {
    thread_counts.insert(thread_counts.begin() + 1, count);
  }
  std::vector<SessionOptions> trials;
  for (const Kernels* kernels : AvailableKernels()) {
    if (typed.kernels != nullptr && kernels != typed.kernels) continue;
    for (const int threads : thread_counts) {
      trials.push_back(typed);
      trials.back().threads = threads;
      trials.back().kernels = kernels;
    }
  }
  return trials;
}

// The tokens that the context must hold.
size_t Needed(const Lengths& lengths) {
  return lengths.depth +
         std::max({lengths.prompt.value_or(1), lengths.generation.value_or(1), size_t{1}});
}

Lengths ReadLengths(const Arguments& arguments) {
  constexpr size_t kLongest = size_t{1} << 20;
  const Lengths lengths = {arguments.Whole<size_t>(kPromptTokens, 0, kLongest),
                           arguments.Whole<size_t>(kGenTokens, 0, kLongest),
                           arguments.Whole<size_t>(kDepth, 0, kLongest).value_or(0)};
  if (const auto context = arguments.Whole<size_t>(kContext, 1);
      context && *context < Needed(lengths)) {
    Fail(Fault::kArgument, "these lengths need a context of {}, but --ctx is {}", Needed(lengths),
         *context);
  }
  return lengths;
}

// `started` is when the clock for the first token began.
BenchReport BenchModel(const Model& model, const std::vector<SessionOptions>& trials,
                       const Lengths& lengths, double started) {
  BenchReport report;
  report.lengths = lengths;
  Progress progress("Measuring");
  for (SessionOptions trial : trials) {
    if (trial.context == 0) {
      trial.context = std::max({PlanSession(model.checkpoint(), trial).context, Needed(lengths),
                                lengths.depth + kPassSizes.back()});
    }
    Session session(model, trial);
    NoteShortfalls(session, trial);
    progress.Update(report.results.size(), trials.size());
    if (report.results.empty()) {
      EvaluateFirstPrompt(session);
      report.first_token_seconds = platform::MonotonicSeconds() - started;
      report.kv = session.kv_type();
    }
    const double seconds = kSeconds / static_cast<double>(trials.size());
    report.results.push_back(
        {session.kernels().name, session.threads(), MeasureSpeeds(session, lengths, seconds)});
  }
  report.stats = CountWeights(model.checkpoint());
  return report;
}

void AddBandwidths(std::span<BenchReport> reports) {
  std::map<int, double> bandwidths;
  for (BenchReport& report : reports) {
    for (BenchResult& result : report.results) {
      double& bandwidth = bandwidths[result.threads];
      if (bandwidth == 0) bandwidth = MeasureBandwidth(result.threads);
      result.bandwidth = bandwidth;
    }
  }
}

void Bench(const Arguments& arguments) {
  const std::vector<SessionOptions> trials = ListTrials(arguments, ReadSessionOptions(arguments));
  const Lengths lengths = ReadLengths(arguments);
  LoadOptions load = ReadLoadOptions(arguments);
  load.needs_vocabulary = false;

  // A mistyped name is reported before minutes are spent on the models before it.
  const std::vector<std::string>& paths = arguments.operands();
  for (size_t i = 1; i < paths.size(); ++i) LoadCheckpoint(paths[i], load);
  std::vector<SavedResult> saved;
  if (const auto path = arguments.Text(kBaseline)) saved = ReadBaseline(*path);

  std::vector<BenchReport> reports;
  if (paths.empty()) {
    const Model model(MakeRandomCheckpoint(kStandIn));
    reports.push_back(BenchModel(model, trials, lengths, platform::MonotonicSeconds()));
  }
  for (const std::string& path : paths) {
    const double started = platform::MonotonicSeconds();  // Loading is part of the wait.
    reports.push_back(BenchModel(Model(OpenCheckpoint(path, load)), trials, lengths, started));
  }
  // The peak is the process's, so it is one model's only if there are no others.
  if (reports.size() == 1) reports.front().peak_memory = platform::PeakMemory();
  AddBandwidths(reports);
  if (!saved.empty()) MatchBaseline(saved, reports);
  Print(arguments.Has(kJson) ? AsJson(reports) : AsMarkdown(reports));
}

}  // namespace

Command BenchCommand() {
  return {{"ullm bench",
           "Measure this machine's speed, on each MODEL or on one made in memory",
           {"[MODEL...]"},
           {{"Options", {kPromptTokens, kGenTokens, kDepth, kCompare, kBaseline, kJson}},
            EngineOptions()}},
          Bench};
}

}  // namespace ullm::cli
