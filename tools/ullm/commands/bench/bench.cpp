// ullm bench: this machine's speed, as a table to post.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "platform/platform.h"
#include "tools/console/console.h"
#include "tools/console/progress.h"
#include "tools/ullm/commands/bench/timing.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/engine_options.h"
#include "tools/ullm/common/weight_stats.h"
#include "ullm/formats/json/json.h"
#include "ullm/model/random_checkpoint.h"
#include "ullm/tensor/type.h"

namespace ullm::cli {
namespace {

constexpr Option kCompare = {"", "--compare", "",
                             "try every kernel set and 1, 2, 4... threads, apart\n"
                             "from what --kernels or --threads fixes"};

// For all the rows together. Loading and the bandwidth test have the rest of a minute.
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

struct Row {
  std::string_view kernels;
  int threads;
  Speeds speeds;
  double bandwidth = 0;  // What that many threads can read, in bytes a second.
};

struct Report {
  WeightStats stats;
  KvType kv = KvType::kF32;
  double first_token_seconds = 0;
  uint64_t peak_memory = 0;
  std::vector<Row> rows;

  double WeightRate(const Row& row) const {
    return row.speeds.generation.mean * static_cast<double>(stats.token_bytes);
  }
  std::string_view main_type() const { return InfoOf(stats.types.front().type).name; }
};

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
      trials.push_back({typed.context, threads, kernels, typed.kv});
    }
  }
  return trials;
}

// `started` is when the clock for the first token began.
Report Measure(const Model& model, const std::vector<SessionOptions>& trials, double started) {
  Report report;
  Progress progress("Measuring");
  for (const SessionOptions& trial : trials) {
    Session session(model, trial);
    NoteShortfalls(session, trial);
    progress.Update(report.rows.size(), trials.size());
    if (report.rows.empty()) {
      EvaluateFirstPrompt(session);
      report.first_token_seconds = platform::MonotonicSeconds() - started;
      report.kv = session.kv_type();
    }
    report.rows.push_back({session.kernels().name, session.threads(),
                           MeasureSpeeds(session, kSeconds / static_cast<double>(trials.size()))});
  }
  report.stats = CountWeights(model.checkpoint());
  report.peak_memory = platform::PeakMemory();  // Before the bandwidth test adds to it.

  std::map<int, double> bandwidths;
  for (Row& row : report.rows) {
    if (!bandwidths.contains(row.threads)) bandwidths[row.threads] = MeasureBandwidth(row.threads);
    row.bandwidth = bandwidths[row.threads];
  }
  return report;
}

Json AsJson(const Speed& speed) {
  return Json::Object{{"tokens_per_second", speed.mean},
                      {"deviation", speed.deviation},
                      {"runs", speed.runs},
                      {"tokens", speed.tokens}};
}

Json AsJson(const Report& report) {
  Json::Array results;
  for (const Row& row : report.rows) {
    results.emplace_back(
        Json::Object{{"kernels", row.kernels},
                     {"threads", row.threads},
                     {"prompt", AsJson(row.speeds.prompt)},
                     {"generation", AsJson(row.speeds.generation)},
                     {"read_bytes_per_second", row.bandwidth},
                     {"share_of_bandwidth", report.WeightRate(row) / row.bandwidth}});
  }
  return Json::Object{{"version", ULLM_VERSION},
                      {"machine", Json::Object{{"cpu", platform::CpuName()},
                                               {"cpus", platform::CpuCount()},
                                               {"memory_bytes", platform::PhysicalMemory()},
                                               {"system", platform::SystemName()},
                                               {"program_bits", 8 * sizeof(void*)}}},
                      {"model", Json::Object{{"name", report.stats.name},
                                             {"type", report.main_type()},
                                             {"parameters", report.stats.total.weights},
                                             {"bytes_per_token", report.stats.token_bytes}}},
                      {"kv", NameOf(report.kv)},
                      {"first_token_seconds", report.first_token_seconds},
                      {"peak_memory_bytes", report.peak_memory != 0 ? report.peak_memory : Json()},
                      {"results", results}};
}

std::string AsCell(const Speed& speed) {
  const int decimals = speed.mean < 10 ? 2 : 1;
  return Format("{:.{}f} +/- {:.{}f}", speed.mean, decimals, speed.deviation, decimals);
}

std::string AsMarkdown(const Report& report) {
  const WeightStats& stats = report.stats;
  std::string text =
      Format("- ullm {}, {}-bit, on {}\n", ULLM_VERSION, 8 * sizeof(void*),
             platform::SystemName()) +
      Format("- CPU: {} x {}, with {} of memory\n", platform::CpuCount(), platform::CpuName(),
             FormatBytes(platform::PhysicalMemory())) +
      Format("- Model: {}, {:.1f}M, {}, {} a token, {} KV cache\n", stats.name,
             static_cast<double>(stats.total.weights) / 1e6, report.main_type(),
             FormatBytes(stats.token_bytes), NameOf(report.kv)) +
      Format("- First token: {:.3f} s; peak memory: {}\n\n", report.first_token_seconds,
             report.peak_memory != 0 ? FormatBytes(report.peak_memory) : "unknown");

  text +=
      "| kernels | threads |     prompt tok/s | generation tok/s | bus GB/s | used |\n"
      "|---------|--------:|-----------------:|-----------------:|---------:|-----:|\n";
  bool cached = false;
  for (const Row& row : report.rows) {
    const double share = report.WeightRate(row) / row.bandwidth;
    cached = cached || share > 1;
    text += Format("| {:7} | {:7} | {:>16} | {:>16} | {:8.2f} | {:3.0f}% |\n", row.kernels,
                   row.threads, AsCell(row.speeds.prompt), AsCell(row.speeds.generation),
                   row.bandwidth / 1e9, 100 * share);
  }
  text +=
      "\n\"bus\" is the measured read bandwidth, and \"used\" the share that generation reaches.\n";
  return cached ? text + "Over 100% means that the model fits in this CPU's cache.\n" : text;
}

void Bench(const Arguments& arguments) {
  const std::vector<SessionOptions> trials = ListTrials(arguments, ReadSessionOptions(arguments));
  LoadOptions load = ReadLoadOptions(arguments);
  load.needs_vocabulary = false;

  // Making a model is no part of anyone's wait for a first token, but loading one is.
  const bool made = arguments.operands().empty();
  const double before = platform::MonotonicSeconds();
  const Model model(made ? MakeRandomCheckpoint(kStandIn)
                         : OpenCheckpoint(arguments.operands()[0], load));
  const Report report = Measure(model, trials, made ? platform::MonotonicSeconds() : before);
  Print(arguments.Has(kJson) ? AsJson(report).Dump(2) + "\n" : AsMarkdown(report));
}

}  // namespace

Command BenchCommand() {
  return {{"ullm bench",
           "Measure this machine's speed, on MODEL or on one made in memory",
           {"[MODEL]"},
           {{"Options", {kCompare, kJson}}, EngineOptions()}},
          Bench};
}

}  // namespace ullm::cli
