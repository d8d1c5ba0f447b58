// ullm report: all that we want to know of a real machine, beside what the cost model predicts.

#include <nlohmann/json.hpp>

#include "tools/console/console.h"
#include "tools/ullm/commands/bench.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/commands/vector_loops.h"
#include "tools/ullm/common/common.h"
#include "ullm/generate/draft.h"
#include "ullm/tensor/type.h"

namespace ullm::cli {
namespace {

constexpr Option kClock = {"", "--clock", "MHZ", "the CPU's clock, if the system does not give it"};

// From tools/measure/g5cost.cpp and tokens_per_second.py.
constexpr double kG5BytesPerCycle = 1.25;
constexpr double kG5PromptCyclesPerWeight = 0.09;

// A repetition takes at most about 100 times one token, for each of two thread counts.
constexpr double kTokenSecondsInAllRepetitions = 0.75;

// The clock in hertz if this is a G5 whose clock is known, since the model is of nothing else.
std::optional<double> ModelledClock(const json::Value& report) {
  const platform::CpuFeatures cpu = platform::Features();
  if (!cpu.altivec || cpu.vsx || cpu.cache_line != 128) return std::nullopt;
  return json::FindNumber(report["machine"], "hertz");
}

json::Value Row(std::string_view name, double seconds, std::optional<double> clock, double cycles) {
  return {{"name", name},
          {"seconds", seconds},
          {"predicted_seconds", clock && cycles > 0 ? json::Value(cycles / *clock) : nullptr}};
}

// As many as there is time for, which may be none.
size_t RepetitionsFor(const Model& model, double bandwidth) {
  const auto bytes = static_cast<double>(CountWeights(model.checkpoint()).token_bytes);
  if (bytes / bandwidth > kTokenSecondsInAllRepetitions) return 0;
  Transformer transformer(model, {.context = 2, .threads = 1, .kv = {}});
  KvCache cache = transformer.NewCache();
  const auto pass = [&] { transformer.Eval(cache, std::array<Token, 1>{}); };
  pass();  // This brings the weights in from disk.
  const double affordable = kTokenSecondsInAllRepetitions / Time(pass);
  return std::min(static_cast<size_t>(affordable), Workload().repetitions);
}

// The model prices one CPU, and types whose kernels wait for the bus and multiply bytes.
json::Value ModelTimes(const json::Value& report, const Checkpoint& checkpoint) {
  const WeightStats stats = CountWeights(checkpoint);
  const TensorType type = stats.types.front().type;
  const bool is_priced =
      InfoOf(type).block_values > 1 && type != TensorType::kQ2K && type != TensorType::kQ3K;
  const double token = static_cast<double>(stats.token_bytes) / kG5BytesPerCycle;
  const uint64_t outside_layers =
      uint64_t{checkpoint.shape.vocab} * checkpoint.shape.dim * (checkpoint.tied() ? 1 : 2);
  const auto layer_weights = static_cast<double>(stats.total.weights - outside_layers);
  const PassCost cost(checkpoint, /*timed=*/false);

  json::Value rows;
  for (const json::Value& result : report["results"]) {
    const auto add = [&](const std::string& name, double seconds, double cycles) {
      const bool applies = is_priced && result["threads"] == 1;
      rows.push_back(Row(name, seconds, ModelledClock(report), applies ? cycles : 0));
      rows.back()["threads"] = result["threads"];
    };
    const double length = result["prompt"]["tokens"];
    add(Format("a prompt of {} tokens", length),
        length / result["prompt"]["tokens_per_second"].get<double>(),
        token + length * layer_weights * kG5PromptCyclesPerWeight);
    add(Format("one of {} generated tokens", result["generation"]["tokens"].get<int>()),
        1 / result["generation"]["tokens_per_second"].get<double>(), token);
    for (const size_t size : kPassSizes) {
      const double share = result["pass_costs"][Format("{}", size)];
      add(Format("a pass of {} tokens", size), share * result["pass_seconds"].get<double>(),
          token * cost.Of(size - 1));
    }
  }
  return rows;
}

json::Value InstructionTimes(std::optional<double> clock) {
  json::Value rows = json::Value::array();
  if (!platform::Features().altivec || kVectorLoops.dst == nullptr) return rows;
  for (const VectorLoop& loop : kVectorLoops.loops) {
    constexpr double kLongEnough = 0.02;  // Seconds.
    size_t turns = 1024;
    const auto run = [&] { loop.run(turns); };
    while (Time(run) < kLongEnough) turns *= 2;
    const double shortest = std::min({Time(run), Time(run), Time(run)});
    const double count = static_cast<double>(turns) * kInstructionsInATurn;
    rows.push_back(Row(loop.name, shortest / count, clock, loop.g5_cycles));
  }
  return rows;
}

// The model's prefetcher is perfect, so it predicts one speed for all of these.
json::Value PrefetchTimes(const MemoryTimer& memory, std::optional<double> clock) {
  json::Value rows;
  const auto add = [&](const std::string& name, size_t ahead, MemoryTimer::StreamHint hint) {
    const double speed = std::max(memory.Read(1, ahead, hint), memory.Read(1, ahead, hint));
    rows.push_back(Row(name, 1e6 / speed, clock, 1e6 / kG5BytesPerCycle));
  };
  add("no prefetch", 0, nullptr);
  for (const size_t ahead : {128, 256, 512, 1024, 2048}) {
    add(Format("{} {} bytes ahead", platform::kIsPowerPc ? "dcbt" : "prefetch", ahead), ahead,
        nullptr);
  }
  if (!platform::Features().altivec || kVectorLoops.dst == nullptr) return rows;
  for (const size_t ahead : {256, 512, 1024, 2048}) {
    add(Format("dst {} bytes ahead", ahead), ahead, kVectorLoops.dst);
  }
  return rows;
}

std::string TimesAsMarkdown(const json::Value& times, std::string_view heading,
                            std::string_view unit, double scale) {
  if (times.empty()) return "";
  std::vector<Cells> rows = {
      {std::string(heading), "threads", std::string(unit), Format("predicted {}", unit)}};
  for (const json::Value& row : times) {
    rows.push_back({row["name"], Format("{}", row.value("threads", 1)),
                    Cell("{:.3f}", row["seconds"], scale),
                    Cell("{:.3f}", row["predicted_seconds"], scale)});
  }
  return "\n" + MarkdownTable(rows, 1);
}

std::string ReportAsMarkdown(const json::Value& report) {
  const json::Value& failures = report["selftest"]["failures"];
  std::string text = MachineAsMarkdown(report) + ModelAsMarkdown(report) +
                     Format("- Self-test: {} passed, {} failed\n",
                            report["selftest"]["passed"].get<int>(), failures.size());
  for (const json::Value& failure : failures) text += "  - " + failure.get<std::string>() + "\n";
  for (const json::Value& result : report["results"]) {
    text += Format("- Bandwidth with --threads {}: {}\n", result["threads"].get<int>(),
                   Cell("{:.2f} GB/s", result["read_bytes_per_second"], 1e-9));
  }
  const std::string kernels = report["results"][0]["kernels"];
  return text + TimesAsMarkdown(report["times"], kernels + " kernels", "ms", 1e3) +
         TimesAsMarkdown(report["instructions"], "one instruction", "ns", 1e9) +
         TimesAsMarkdown(report["prefetch"], "reading 1 MB in four streams", "ms", 1e3) +
         "\nPredictions are for one CPU of a G5 whose clock is known.\n";
}

void Report(const Arguments& arguments) {
  const auto megahertz = arguments.Whole<int>(kClock, 1, 100'000);
  LoadOptions load;
  load.needs_vocabulary = false;
  const std::vector<std::string>& paths = arguments.operands();
  std::optional<Model> model(paths.empty() ? MakeStandIn() : OpenCheckpoint(paths[0], load));

  // Shown at once, so that there is something to send if what follows crashes.
  PrintStatus(Format("{}: testing the kernels, then timing them", Version("ullm")));
  const json::Value selftest = CheckKernels(/*shown=*/false);
  const size_t repetitions = RepetitionsFor(*model, MemoryTimer().Best(1));
  if (repetitions == 0 && !paths.empty()) {
    PrintNotice("that model is too slow here for a short report, so a smaller one stands in");
    model.emplace(MakeStandIn());
  }
  std::vector<RunOptions> trials = {{.threads = 1, .kv = {}}};
  if (platform::CpuCount() > 1) trials.emplace_back();
  json::Value report = BenchModel(*model, trials, {.repetitions = std::max<size_t>(repetitions, 1)},
                                  platform::MonotonicSeconds());
  report["machine"] = DescribeMachine()["machine"];  // An idle G5 lowers its clock.
  if (megahertz) report["machine"]["hertz"] = 1e6 * *megahertz;
  report["selftest"] = selftest;
  report["times"] = ModelTimes(report, model->checkpoint());
  report["instructions"] = InstructionTimes(ModelledClock(report));
  const MemoryTimer memory;
  report["prefetch"] = PrefetchTimes(memory, ModelledClock(report));
  for (json::Value& result : report["results"]) {
    result["read_bytes_per_second"] = memory.Best(result["threads"]);
  }

  Print(arguments.Has(kJson) ? json::Dump(report, 2) + "\n" : ReportAsMarkdown(report));
  if (!selftest["failures"].empty()) Fail(Fault::kNumeric, "the self-test failed");
}

}  // namespace

Command ReportCommand() {
  return {{"ullm report",
           "Test and time this machine, for a report to ullm's authors",
           {"[MODEL]"},
           {{"Options", {kClock, kJson}}}},
          Report};
}

}  // namespace ullm::cli
