// ullm bench: this machine's speed, with llama-bench's options and names.
#include "tools/ullm/commands/bench.h"

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "tools/console/console.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/common.h"
#include "ullm/model/random_checkpoint.h"
#include "ullm/tensor/type.h"

namespace ullm::cli {
namespace {

constexpr Option kCompare = {"", "--compare", "",
                             "try every kernel set and 1, 2, 4... threads, apart\n"
                             "from what --kernels or --threads fixes"};
constexpr Option kPromptTokens = {"-p", "--prompt-tokens", "N,...", "prompt lengths; 0 skips them",
                                  64};
constexpr Option kGenTokens = {"-n", "--gen-tokens", "N,...", "likewise, tokens to generate", 16};
constexpr Option kDepth = {"-d", "--depth", "N,...", "tokens already in the context", 0};
constexpr Option kRepetitions = {"-r", "--repetitions", "N", "runs of each test", 3};
constexpr Option kCsv = {"", "--csv", "", "print CSV"};
constexpr Option kBaseline = {"", "--baseline", "FILE",
                              "show the change from a run saved with --json"};

constexpr size_t kLongestRun = size_t{1} << 20;

// Measuring ---------------------------------------------------------------------------------------

// Times a model on random tokens, each run from the same depth.
class ModelTimer {
 public:
  ModelTimer(const Model& model, const RunOptions& options, const Workload& workload)
      : transformer_(model, options), cache_(transformer_.NewCache()), workload_(workload) {
    NoteShortfalls(transformer_, options);
    constexpr size_t kFirstPrompt = 8;  // This brings the weights in from disk.
    transformer_.Eval(cache_, RandomTokens(std::min(kFirstPrompt, cache_.context())));
    cache_.Truncate(0);
  }

  KvType kv() const { return cache_.type(); }

  void AddResults(json::Value& results) {
    json::Value result = {{"kernels", transformer_.kernels().name},
                          {"threads", transformer_.threads()},
                          {"pass_seconds", TimePass(1)}};
    for (const size_t size : kPassSizes) {
      json::Value& cost = result["pass_costs"][Format("{}", size)];
      if (size <= room()) cost = TimePass(size) / result["pass_seconds"].get<double>();
    }
    for (size_t i = 0; i < std::max(workload_.prompts.size(), workload_.generations.size()); ++i) {
      const auto length = [&](const std::vector<size_t>& lengths) {
        return i < lengths.size() ? std::min(lengths[i], room()) : 0;
      };
      result["prompt"] = Speed(length(workload_.prompts),
                               [&](Tokens tokens) { transformer_.Eval(cache_, tokens); });
      // One token at a time, each chosen greedily from the logits before it, as `run` does.
      result["generation"] = Speed(length(workload_.generations), [&](Tokens tokens) {
        for (Token token = tokens.front(); !tokens.empty(); tokens = tokens.subspan(1)) {
          token = Likeliest(transformer_.Eval(cache_, {&token, 1}));
        }
      });
      results.push_back(result);
    }
  }

 private:
  using Tokens = std::span<const Token>;
  using Work = std::function<void(Tokens)>;

  size_t room() const { return cache_.context() - workload_.depth; }

  std::vector<Token> RandomTokens(size_t count) const {
    return MakeRandomTokens(transformer_.model().shape(), count, count);
  }

  Token Likeliest(std::span<const float> logits) const {
    return static_cast<Token>(transformer_.kernels().argmax(logits.data(), logits.size()));
  }

  // The seconds of each repetition.
  std::vector<double> Repeat(size_t count, const Work& work) {
    const std::vector<Token> earlier = RandomTokens(workload_.depth);
    const std::vector<Token> tokens = RandomTokens(count);
    std::vector<double> times(workload_.repetitions);
    for (double& seconds : times) {
      const Tokens missing = cache_.Rewind(earlier);
      if (!missing.empty()) transformer_.Feed(cache_, missing);
      seconds = Time([&] { work(tokens); });
    }
    return times;
  }

  json::Value Speed(size_t count, const Work& work) {
    if (count == 0) return nullptr;
    std::vector<double> speeds = Repeat(count, work);
    for (double& speed : speeds) speed = static_cast<double>(count) / speed;
    const auto runs = static_cast<double>(speeds.size());
    const double mean = std::accumulate(speeds.begin(), speeds.end(), 0.0) / runs;
    double squares = 0;
    for (const double speed : speeds) squares += (speed - mean) * (speed - mean);
    return {{"tokens_per_second", mean},
            {"deviation", std::sqrt(squares / std::max(runs - 1, 1.0))},
            {"runs", speeds.size()},
            {"tokens", count}};
  }

  // The shortest pass that gives every token's logits, as checking guesses does.
  double TimePass(size_t count) {
    return std::ranges::min(Repeat(count, [&](Tokens tokens) {
      transformer_.Eval(cache_, tokens, 0, [&](size_t /*index*/, std::span<const float> logits) {
        Likeliest(logits);
      });
    }));
  }

  Transformer transformer_;
  KvCache cache_;
  const Workload& workload_;
};

size_t LongestOf(const Workload& workload) {
  return std::max({std::ranges::max(workload.prompts), std::ranges::max(workload.generations),
                   kPassSizes.back()});
}

// Of a result's "prompt" or "generation". 0 if it was skipped.
double SpeedOf(const json::Value& result, std::string_view test) {
  return json::FindNumber(json::FindObject(result, test), "tokens_per_second").value_or(0);
}

void AddBandwidths(json::Value& reports) {
  const MemoryTimer memory;
  std::map<int, double> bandwidths;
  for (json::Value& report : reports) {
    const double token_bytes = report["model"]["bytes_per_token"];
    for (json::Value& result : report["results"]) {
      double& bandwidth = bandwidths[result["threads"]];
      if (bandwidth == 0) bandwidth = memory.Best(result["threads"]);
      const double share = SpeedOf(result, "generation") * token_bytes / bandwidth;
      result["read_bytes_per_second"] = bandwidth;
      result["share_of_bandwidth"] = share > 0 ? json::Value(share) : nullptr;
    }
  }
}

// Calls visit(report, result, test) for each speed, where `test` is "prompt" or "generation".
template <class Visit>
void ForEachSpeed(json::Value& reports, const Visit& visit) {
  for (json::Value& report : reports) {
    if (json::FindArray(report, "results").empty()) continue;
    for (json::Value& result : report["results"]) {
      for (const char* test : {"prompt", "generation"}) {
        if (SpeedOf(result, test) > 0) visit(report, result, test);
      }
    }
  }
}

// As llama-bench names it: "pp512 @ d1024".
std::string TestName(const json::Value& report, const json::Value& result, std::string_view test) {
  const int64_t depth = json::FindInteger(report, "depth").value_or(0);
  return Format("{}{}{}", test == "prompt" ? "pp" : "tg",
                json::FindInteger(json::Member(result, test), "tokens").value_or(0),
                depth != 0 ? Format(" @ d{}", depth) : "");
}

std::string NameAndType(const json::Value& report) {
  const json::Value& model = json::FindObject(report, "model");
  return Format("{} {}", json::FindString(model, "name").value_or(""),
                json::FindString(model, "type").value_or(""));
}

// Comparing with a saved run ----------------------------------------------------------------------

using Baseline = std::map<std::string, double>;  // Tokens a second, by their Conditions().

// Two speeds can be compared if this is the same for both.
std::string Conditions(const json::Value& report, const json::Value& result,
                       std::string_view test) {
  const json::Value& model = json::FindObject(report, "model");
  return Format("{} of {} ({} weights, {} bytes a token) with {} kernels and --threads {}",
                TestName(report, result, test), NameAndType(report),
                json::FindInteger(model, "parameters").value_or(0),
                json::FindInteger(model, "bytes_per_token").value_or(0),
                json::FindString(result, "kernels").value_or(""),
                json::FindInteger(result, "threads").value_or(0));
}

Baseline ReadBaseline(const std::string& path) {
  const Blob file = LoadFile(path);
  return InFile(path, [&] {
    json::Value reports = json::Parse(file.bytes);
    if (!reports.is_array()) reports = json::Value::array({reports});
    Baseline saved;
    ForEachSpeed(reports, [&](json::Value& report, json::Value& result, const char* test) {
      saved.emplace(Conditions(report, result, test), SpeedOf(result, test));
    });
    if (saved.empty()) Fail(Fault::kMalformed, "it holds no speeds; save some with bench --json");
    return saved;
  });
}

void AddChanges(const Baseline& saved, json::Value& reports) {
  ForEachSpeed(reports, [&](json::Value& report, json::Value& result, const char* test) {
    const std::string conditions = Conditions(report, result, test);
    const auto found = saved.find(conditions);
    if (found == saved.end()) return PrintNotice("the baseline has no result for " + conditions);
    result[test]["change"] = SpeedOf(result, test) / found->second - 1;
  });
}

// Markdown and CSV --------------------------------------------------------------------------------

// In a code span, where a name from a file is neither markup nor the end of a cell.
std::string ModelCell(const json::Value& report) {
  std::string name = NameAndType(report);
  std::ranges::replace_if(
      name, [](char c) { return c == '|' || c == '`'; }, '/');
  return "`" + name + "`";
}

std::string BenchAsMarkdown(json::Value& reports, bool compared) {
  std::vector<Cells> speeds = {{"model", "kernels", "test", "threads", "tok/s", "used"}};
  if (compared) speeds[0].emplace_back("change");
  ForEachSpeed(reports, [&](json::Value& report, json::Value& result, std::string_view test) {
    const json::Value& speed = json::Member(result, test);
    speeds.push_back(
        {ModelCell(report), result["kernels"], TestName(report, result, test),
         Cell("{}", result["threads"]),
         Cell("{:.2f}", speed["tokens_per_second"]) + Cell(" +/- {:.2f}", speed["deviation"]),
         test == "prompt" ? "-" : Cell("{:.0f}%", result["share_of_bandwidth"], 100)});
    if (compared) speeds.back().push_back(Cell("{:+.1f}%", json::Member(speed, "change"), 100));
  });

  std::string text = MachineAsMarkdown(reports[0]);
  std::vector<Cells> passes = {{"model", "kernels", "depth", "threads", "bus GB/s"}};
  for (const size_t size : kPassSizes) passes[0].push_back(Format("pass {}", size));
  for (const json::Value& report : reports) {
    if (report["depth"] == reports[0]["depth"]) text += ModelAsMarkdown(report);
    for (const json::Value& result : report["results"]) {
      Cells row = {ModelCell(report), result["kernels"], Cell("{}", report["depth"]),
                   Cell("{}", result["threads"]),
                   Cell("{:.2f}", result["read_bytes_per_second"], 1e-9)};
      for (const json::Value& cost : result["pass_costs"]) row.push_back(Cell("{:.2f}", cost));
      if (row != passes.back()) passes.push_back(row);  // Each pair of lengths repeats it.
    }
  }
  return text + "\n" + MarkdownTable(speeds, 3) + "\n" + MarkdownTable(passes, 2) +
         "\n\"bus\" is the measured read bandwidth, and \"used\" the share that generation "
         "reaches.\n"
         "Over 100% means that the model fits in this CPU's cache.\n"
         "\"pass N\" is the time to check N tokens at once, where one token takes 1.\n";
}

// Text is quoted, and never begins as a spreadsheet's formula does.
std::string CsvField(const json::Value& value) {
  if (!value.is_string()) return value.is_null() ? "" : json::Dump(value);
  const std::string text = value;
  std::string field = text.find_first_of("=+-@\t") == 0 ? "\"'" : "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

std::string AsCsv(json::Value& reports) {
  std::string heading;
  std::string rows;
  ForEachSpeed(reports, [&](json::Value& report, json::Value& result, const char* test) {
    json::Value row = {{"version", report["version"]}, {"commit", report["commit"]}};
    row.update(report["machine"]);
    row.update(report["model"]);
    row.update({{"kv", report["kv"]},
                {"kernels", result["kernels"]},
                {"threads", result["threads"]},
                {"test", TestName(report, result, test)},
                {"depth", report["depth"]}});
    row.update(result[test]);
    row.emplace("change", nullptr);
    heading.clear();
    for (const auto& [key, value] : row.items()) {
      rows += (heading.empty() ? "" : ",") + CsvField(value);
      heading += (heading.empty() ? "" : ",") + key;
    }
    rows += '\n';
  });
  return heading + '\n' + rows;
}

// The command -------------------------------------------------------------------------------------

std::vector<RunOptions> ListTrials(const Arguments& arguments, const RunOptions& typed) {
  if (!arguments.Has(kCompare)) return {typed};
  std::vector<int> thread_counts = {typed.threads != 0 ? typed.threads : platform::CpuCount()};
  for (int count = 1; typed.threads == 0 && count < platform::CpuCount(); count *= 2) {
    thread_counts.insert(thread_counts.begin() + 1, count);
  }
  std::vector<RunOptions> trials;
  for (const Kernels* kernels : AvailableKernels()) {
    if (typed.kernels != nullptr && kernels != typed.kernels) continue;
    for (const int threads : thread_counts) {
      trials.push_back({typed.context, threads, kernels, typed.kv});
    }
  }
  return trials;
}

// One for each depth.
std::vector<Workload> ListWorkloads(const Arguments& arguments) {
  const std::vector<size_t> prompts = arguments.List(kPromptTokens, kLongestRun);
  const std::vector<size_t> generations = arguments.List(kGenTokens, kLongestRun);
  std::vector<size_t> depths = arguments.List(kDepth, kLongestRun);
  if (depths.empty()) depths = {0};

  Workload workload;
  workload.repetitions =
      arguments.Whole<size_t>(kRepetitions, 1, 1000).value_or(workload.repetitions);
  if (!prompts.empty()) workload.prompts = prompts;
  if (!generations.empty()) workload.generations = generations;
  // The default lengths give way to --ctx, and those that were typed do not.
  size_t needed = 1;
  for (const size_t length : prompts) needed = std::max(needed, length);
  for (const size_t length : generations) needed = std::max(needed, length);
  needed += std::ranges::max(depths);
  if (const auto context = arguments.Whole<size_t>(kContext, 1); context && *context < needed) {
    Fail(Fault::kArgument, "these lengths need a context of {}, but --ctx is {}", needed, *context);
  }
  std::vector<Workload> workloads(depths.size(), workload);
  for (size_t i = 0; i < depths.size(); ++i) workloads[i].depth = depths[i];
  return workloads;
}

void Bench(const Arguments& arguments) {
  arguments.RefuseTogether(kJson, kCsv);
  const std::vector<RunOptions> trials = ListTrials(arguments, ReadRunOptions(arguments));
  const std::vector<Workload> workloads = ListWorkloads(arguments);
  LoadOptions load = ReadLoadOptions(arguments);
  load.needs_vocabulary = false;

  // A mistyped name is reported before minutes are spent on the models before it.
  const std::vector<std::string>& paths = arguments.operands();
  for (size_t i = 1; i < paths.size(); ++i) LoadCheckpoint(paths[i], load);
  Baseline saved;
  if (const auto path = arguments.Text(kBaseline)) saved = ReadBaseline(*path);

  json::Value reports;
  for (size_t i = 0; i < std::max<size_t>(paths.size(), 1); ++i) {
    std::optional<Model> model;
    if (paths.empty()) model.emplace(MakeStandIn());
    double started = platform::MonotonicSeconds();  // Loading a file is part of the wait.
    if (!paths.empty()) model.emplace(OpenCheckpoint(paths[i], load));
    for (const Workload& workload : workloads) {
      reports.push_back(BenchModel(*model, trials, workload, started));
      started = platform::MonotonicSeconds();
    }
  }
  // The peak is the process's, so it is one model's only if there are no others.
  if (paths.size() <= 1) reports[0]["peak_memory_bytes"] = platform::PeakMemory();
  AddBandwidths(reports);
  if (!saved.empty()) AddChanges(saved, reports);
  if (arguments.Has(kCsv)) return Print(AsCsv(reports));
  if (!arguments.Has(kJson)) return Print(BenchAsMarkdown(reports, !saved.empty()));
  Print(json::Dump(reports.size() == 1 ? reports[0] : reports, 2) + "\n");
}

}  // namespace

// The shape of llama2.c's stories42M, in the order of a download: 24 MB, beyond any Mac's cache.
Checkpoint MakeStandIn() {
  return MakeRandomCheckpoint({.shape = {.dim = 512,
                                         .hidden = 1376,
                                         .layers = 8,
                                         .heads = 8,
                                         .kv_heads = 8,
                                         .head_size = 64,
                                         .vocab = 32000,
                                         .context = 1024},
                               .type = TensorType::kQ4_0});
}

json::Value DescribeMachine() {
  const platform::Hardware hardware = platform::DescribeHardware();
  const auto known = [](uint64_t number) { return number != 0 ? json::Value(number) : nullptr; };
  return {{"version", ULLM_VERSION},
          {"commit", Commit()},
          {"machine",
           {{"cpu", platform::CpuName()},
            {"cpus", platform::CpuCount()},
            {"machine_model", hardware.model.empty() ? "unknown" : hardware.model},
            {"hertz", known(hardware.hertz)},
            {"l1_bytes", known(hardware.cache_bytes[0])},
            {"l2_bytes", known(hardware.cache_bytes[1])},
            {"l3_bytes", known(hardware.cache_bytes[2])},
            {"line_bytes", platform::Features().cache_line},
            {"memory_bytes", platform::PhysicalMemory()},
            {"system", platform::SystemName()},
            {"program_bits", 8 * sizeof(void*)}}}};
}

json::Value BenchModel(const Model& model, const std::vector<RunOptions>& trials,
                       const Workload& workload, double started) {
  const WeightStats stats = CountWeights(model.checkpoint());
  json::Value report = DescribeMachine();
  report["model"] = {{"name", stats.name},
                     {"type", InfoOf(stats.types.front().type).name},
                     {"parameters", stats.total.weights},
                     {"bytes_per_token", stats.token_bytes}};
  report["depth"] = workload.depth;
  report["peak_memory_bytes"] = nullptr;
  Progress progress("Measuring");
  json::Value results;
  for (size_t i = 0; i < trials.size(); ++i) {
    RunOptions trial = trials[i];
    if (trial.context == 0) {
      trial.context = std::max(PlanRun(model.checkpoint(), trial).context,
                               workload.depth + LongestOf(workload));
    }
    ModelTimer timer(model, trial, workload);
    if (i == 0) {
      report["first_token_seconds"] = platform::MonotonicSeconds() - started;
      report["kv"] = NameOf(timer.kv());
    }
    progress.Update(i, trials.size());
    timer.AddResults(results);
  }
  report["results"] = results;
  return report;
}

// Beyond any cache, yet not so much that a small Mac swaps.
MemoryTimer::MemoryTimer()
    : buffer_(std::clamp<uint64_t>(platform::PhysicalMemory() / 16, 16 << 20, 256 << 20)) {
  std::ranges::fill(buffer_.span(), std::byte{1});  // Untouched pages are all one page of zeros.
}

// Each thread touches every cache line of its share, in four streams, as the kernels do.
double MemoryTimer::Read(int threads, size_t ahead, StreamHint hint) const {
  const size_t line = platform::Features().cache_line;
  const size_t share = buffer_.size() / static_cast<size_t>(threads);
  const size_t quarter = share / 4 / line * line - line;  // Out of step in the cache.
  const bool by_lines = ahead != 0 && hint == nullptr;
  const auto read = [=, bytes = buffer_.data()](int part) {
    const std::byte* first = bytes + static_cast<size_t>(part) * share;
    for (size_t offset = 0; offset < quarter; offset += line) {
      if (hint != nullptr && offset % 512 == 0) hint(first + offset + ahead, quarter);
      for (size_t stream = 0; stream < 4; ++stream) {
        const std::byte* at = first + stream * quarter + offset;
        if (by_lines) __builtin_prefetch(at + ahead);
        static_cast<void>(*reinterpret_cast<const volatile char*>(at));
      }
    }
  };
  return static_cast<double>(buffer_.size()) / Time([&] { platform::parallel_for(threads, read); });
}

// A CPU that follows streams by itself may be better left to it.
double MemoryTimer::Best(int threads) const {
  double best = 0;
  for (const size_t ahead : {0, 256, 1024, 0, 256, 1024}) {
    best = std::max(best, Read(threads, ahead));
  }
  return best;
}

std::string MarkdownTable(const std::vector<Cells>& rows, size_t text_columns) {
  std::vector<size_t> widths(rows.front().size());
  for (const Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      text += Format("| {} ", i < text_columns ? row[i] + padding : padding + row[i]);
    }
    text += "|\n";
    if (&row != &rows.front()) continue;
    for (size_t i = 0; i < row.size(); ++i) {
      text += "|" + std::string(widths[i] + 1, '-') + (i < text_columns ? "-" : ":");
    }
    text += "|\n";
  }
  return text;
}

std::string Cell(fmt::format_string<const double&> format, const json::Value& number,
                 double scale) {
  return number.is_null() ? "-" : Format(format, scale * number.get<double>());
}

std::string MachineAsMarkdown(const json::Value& report) {
  const json::Value& machine = report["machine"];
  const auto cache = [&](const char* key) { return Cell("{} KiB", machine[key], 1.0 / 1024); };
  return Format("- {}, {}-bit, on {}\n", Version("ullm"), 8 * sizeof(void*),
                platform::SystemName()) +
         Format("- Machine: {}, with {} of memory\n", machine["machine_model"].get<std::string>(),
                FormatBytes(machine["memory_bytes"])) +
         Format("- CPU: {} x {}; clock: {}\n", platform::CpuCount(), platform::CpuName(),
                Cell("{:.0f} MHz", machine["hertz"], 1e-6)) +
         Format("- Caches: L1 data {}, L2 {}, L3 {}; lines of {} bytes\n", cache("l1_bytes"),
                cache("l2_bytes"), cache("l3_bytes"), Cell("{}", machine["line_bytes"]));
}

std::string ModelAsMarkdown(const json::Value& report) {
  return Format("- Model: {}, {}, {} a token, {} KV cache; first token: {}; peak memory: {}\n",
                ModelCell(report), Cell("{:.1f}M", report["model"]["parameters"], 1e-6),
                FormatBytes(report["model"]["bytes_per_token"]), report["kv"].get<std::string>(),
                Cell("{:.3f} s", report["first_token_seconds"]),
                Cell("{:.1f} MB", report["peak_memory_bytes"], 1e-6));
}

Command BenchCommand() {
  return {{"ullm bench",
           "Measure this machine's speed, on each MODEL or on one made in memory",
           {"[MODEL...]"},
           {{"Options",
             {kPromptTokens, kGenTokens, kDepth, kRepetitions, kCompare, kBaseline, kJson, kCsv}},
            EngineOptions()}},
          Bench};
}

}  // namespace ullm::cli
