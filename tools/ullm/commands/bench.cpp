// ullm bench: this machine's speed. The results are gathered as the JSON that --json prints, and
// the table and the comparison with a saved run are made from that.

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "tools/console/console.h"
#include "tools/ullm/commands/commands.h"
#include "tools/ullm/common/options.h"
#include "tools/ullm/common/output.h"
#include "ullm/base/json.h"
#include "ullm/model/random_checkpoint.h"
#include "ullm/tensor/random.h"
#include "ullm/tensor/type.h"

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

constexpr size_t kFirstPrompt = 8;
constexpr size_t kLongestRun = 64;
constexpr size_t kFewestRuns = 2;
constexpr size_t kMostRuns = 5;
constexpr std::array<size_t, 3> kPassSizes = {2, 4, 8};

// In tokens. An unset length is chosen to fit the time, and 0 skips that measurement.
struct Lengths {
  std::optional<size_t> prompt;
  std::optional<size_t> generation;
  size_t depth = 0;  // What the context holds before each run.

  size_t context() const {
    return depth + std::max({prompt.value_or(1), generation.value_or(1), size_t{1}});
  }
};

// Measuring ---------------------------------------------------------------------------------------

template <class Work>
double Time(const Work& work) {
  const double start = platform::MonotonicSeconds();
  work();
  return std::max(platform::MonotonicSeconds() - start, 1e-9);
}

std::vector<Token> RandomTokens(const KvCache& cache, size_t count) {
  Noise noise(count);
  std::vector<Token> tokens(std::min(count, cache.context() - cache.size()));
  for (Token& token : tokens) {
    token = static_cast<Token>(noise.Below(cache.checkpoint().shape.vocab));
  }
  return tokens;
}

// One token at a time, each chosen greedily from the logits before it, as `run` does.
void Generate(Transformer& transformer, KvCache& cache, std::span<const Token> tokens) {
  Token token = tokens.front();
  for (size_t i = 0; i < tokens.size(); ++i) {
    const std::span<const float> logits = transformer.Eval(cache, {&token, 1});
    token = static_cast<Token>(transformer.kernels().argmax(logits.data(), logits.size()));
  }
}

// Times work(), and then forgets the tokens that it added.
template <class Work>
double TimeAndUndo(KvCache& cache, const Work& work) {
  const size_t depth = cache.size();
  const double taken = Time(work);
  cache.Truncate(depth);
  return taken;
}

// Calls run(tokens) a few times, with `length` tokens or as many as there is time for.
template <class Run>
json::Value Measure(KvCache& cache, std::optional<size_t> length, double seconds,
                    double token_seconds, const Run& run) {
  const double affordable = std::clamp<double>(seconds / kMostRuns / token_seconds, 1, kLongestRun);
  const std::vector<Token> tokens =
      RandomTokens(cache, length.value_or(static_cast<size_t>(affordable)));
  if (tokens.empty()) return nullptr;

  std::vector<double> speeds;
  double taken = 0;
  while (speeds.size() < kFewestRuns || (speeds.size() < kMostRuns && seconds >= taken)) {
    taken = TimeAndUndo(cache, [&] { run(tokens); });
    seconds -= taken;
    speeds.push_back(static_cast<double>(tokens.size()) / taken);
  }

  const auto runs = static_cast<double>(speeds.size());
  const double mean = std::accumulate(speeds.begin(), speeds.end(), 0.0) / runs;
  double squares = 0;
  for (const double speed : speeds) squares += (speed - mean) * (speed - mean);
  return {{"tokens_per_second", mean},
          {"deviation", std::sqrt(squares / (runs - 1))},
          {"runs", speeds.size()},
          {"tokens", tokens.size()}};
}

// The shortest of a few passes that give every token's logits, as checking guesses does.
std::optional<double> TimePass(Transformer& transformer, KvCache& cache, size_t count,
                               double seconds) {
  const std::vector<Token> tokens = RandomTokens(cache, count);
  if (tokens.size() < count) return std::nullopt;
  double shortest = INFINITY;
  for (size_t run = 0; run < kMostRuns && (run == 0 || seconds > shortest); ++run) {
    const double taken = TimeAndUndo(cache, [&] {
      transformer.Eval(cache, tokens, 0, [&](size_t /*index*/, std::span<const float> logits) {
        transformer.kernels().argmax(logits.data(), logits.size());
      });
    });
    seconds -= taken;
    shortest = std::min(shortest, taken);
  }
  return shortest;
}

// Touches every cache line, in four streams, as the kernels do. A CPU that follows streams by
// itself may be better left to it, so prefetching is a choice.
void ReadLines(std::span<const std::byte> bytes, size_t line, size_t prefetch_ahead) {
  const size_t quarter = bytes.size() / 4 / line * line - line;  // Out of step in the cache.
  for (size_t offset = 0; offset < quarter; offset += line) {
    for (size_t stream = 0; stream < 4; ++stream) {
      const std::byte* at = bytes.data() + stream * quarter + offset;
      if (prefetch_ahead != 0) __builtin_prefetch(at + prefetch_ahead);
      static_cast<void>(*reinterpret_cast<const volatile char*>(at));
    }
  }
}

// The bytes a second that this many threads can read from memory, at best.
double MeasureBandwidth(int threads) {
  // Beyond any cache, yet not so much that a small Mac swaps.
  constexpr uint64_t kLeast = 16 << 20;
  constexpr uint64_t kMost = 256 << 20;
  const Buffer<std::byte> buffer(std::clamp(platform::PhysicalMemory() / 16, kLeast, kMost));
  std::ranges::fill(buffer.span(), std::byte{1});  // Untouched pages are all one page of zeros.

  const size_t line = platform::Features().cache_line;
  const size_t share = buffer.size() / static_cast<size_t>(threads);
  double fastest = INFINITY;
  for (const size_t prefetch_ahead : {0, 256, 1024, 0, 256, 1024}) {
    const auto read = [&](int part) {
      ReadLines(buffer.span().subspan(static_cast<size_t>(part) * share, share), line,
                prefetch_ahead);
    };
    fastest = std::min(fastest, Time([&] { platform::parallel_for(threads, read); }));
  }
  return static_cast<double>(buffer.size()) / fastest;
}

// Takes about `seconds`, or longer if two runs of the given lengths do.
json::Value MeasureSpeeds(Transformer& transformer, KvCache& cache, const Lengths& lengths,
                          double seconds) {
  const auto generate = [&](std::span<const Token> tokens) {
    Generate(transformer, cache, tokens);
  };
  const auto prompt = [&](std::span<const Token> tokens) { transformer.Eval(cache, tokens); };
  cache.Truncate(0);
  if (lengths.depth > 0) transformer.Feed(cache, RandomTokens(cache, lengths.depth));

  const double pass_seconds = seconds / 20;
  const double token_seconds = TimePass(transformer, cache, 1, pass_seconds).value_or(seconds);
  // A prompt's tokens share each weight, so more of them fit in the same time.
  constexpr double kPromptAdvantage = 2.5;
  const double run_seconds = 0.4 * seconds;
  json::Value result = {
      {"kernels", transformer.kernels().name},
      {"threads", transformer.threads()},
      {"prompt",
       Measure(cache, lengths.prompt, run_seconds, token_seconds / kPromptAdvantage, prompt)},
      {"generation", Measure(cache, lengths.generation, run_seconds, token_seconds, generate)}};
  for (const size_t size : kPassSizes) {
    const auto taken = TimePass(transformer, cache, size, pass_seconds);
    result["pass_costs"][Format("{}", size)] =
        taken ? json::Value(*taken / token_seconds) : nullptr;
  }
  return result;
}

// `started` is when the clock for the first token began.
json::Value BenchModel(const Model& model, const std::vector<RunOptions>& trials,
                       const Lengths& lengths, double started) {
  const WeightStats stats = CountWeights(model.checkpoint());
  json::Value report = {{"version", ULLM_VERSION},
                        {"machine",
                         {{"cpu", platform::CpuName()},
                          {"cpus", platform::CpuCount()},
                          {"memory_bytes", platform::PhysicalMemory()},
                          {"system", platform::SystemName()},
                          {"program_bits", 8 * sizeof(void*)}}},
                        {"model",
                         {{"name", stats.name},
                          {"type", InfoOf(stats.types.front().type).name},
                          {"parameters", stats.total.weights},
                          {"bytes_per_token", stats.token_bytes}}},
                        {"depth", lengths.depth},
                        {"peak_memory_bytes", nullptr}};
  Progress progress("Measuring");
  json::Value results;
  for (RunOptions trial : trials) {
    if (trial.context == 0) {
      trial.context = std::max({PlanRun(model.checkpoint(), trial).context, lengths.context(),
                                lengths.depth + kPassSizes.back()});
    }
    Transformer transformer(model, trial);
    KvCache cache = transformer.NewCache();
    NoteShortfalls(transformer, trial);
    progress.Update(results.size(), trials.size());
    if (results.empty()) {
      transformer.Eval(cache,
                       RandomTokens(cache, kFirstPrompt));  // This brings the weights in from disk.
      report["first_token_seconds"] = platform::MonotonicSeconds() - started;
      report["kv"] = NameOf(cache.type());
    }
    results.push_back(
        MeasureSpeeds(transformer, cache, lengths, kSeconds / static_cast<double>(trials.size())));
  }
  report["results"] = results;
  return report;
}

// Of a result's "prompt" or "generation". 0 if it was skipped.
double SpeedOf(const json::Value& result, std::string_view test) {
  return json::FindNumber(json::FindObject(result, test), "tokens_per_second").value_or(0);
}

void AddBandwidths(json::Value& reports) {
  std::map<int, double> bandwidths;
  for (json::Value& report : reports) {
    const double token_bytes = report["model"]["bytes_per_token"];
    for (json::Value& result : report["results"]) {
      double& bandwidth = bandwidths[result["threads"]];
      if (bandwidth == 0) bandwidth = MeasureBandwidth(result["threads"]);
      const double share = SpeedOf(result, "generation") * token_bytes / bandwidth;
      result["read_bytes_per_second"] = bandwidth;
      result["share_of_bandwidth"] = share > 0 ? json::Value(share) : nullptr;
    }
  }
}

// Comparing with a saved run ----------------------------------------------------------------------

using Baseline = std::map<std::string, double>;  // Tokens a second, by what was measured.

// Two speeds can be compared if this is the same for both.
std::string Conditions(const json::Value& report, const json::Value& result,
                       std::string_view test) {
  const json::Value& model = json::FindObject(report, "model");
  return Format("{} of {} {} with {} kernels, --threads {} and --depth {}", test,
                json::FindString(model, "name").value_or(""),
                json::FindString(model, "type").value_or(""),
                json::FindString(result, "kernels").value_or(""),
                json::FindInteger(result, "threads").value_or(0),
                json::FindInteger(report, "depth").value_or(0));
}

// Calls visit(conditions, result, test) for each speed.
template <class Visit>
void ForEachSpeed(json::Value& reports, const Visit& visit) {
  for (json::Value& report : reports) {
    if (json::FindArray(report, "results").empty()) continue;
    for (json::Value& result : report["results"]) {
      for (const char* test : {"prompt", "generation"}) {
        if (SpeedOf(result, test) > 0) visit(Conditions(report, result, test), result, test);
      }
    }
  }
}

Baseline ReadBaseline(const std::string& path) {
  json::Value reports = json::ReadFile(path);
  if (!reports.is_array()) reports = json::Value::array({reports});
  return InFile(path, [&] {
    Baseline saved;
    ForEachSpeed(reports,
                 [&](const std::string& conditions, json::Value& result, const char* test) {
                   saved.emplace(conditions, SpeedOf(result, test));
                 });
    if (saved.empty()) Fail(Fault::kMalformed, "it holds no speeds; save some with bench --json");
    return saved;
  });
}

void AddChanges(const Baseline& saved, json::Value& reports) {
  ForEachSpeed(reports, [&](const std::string& conditions, json::Value& result, const char* test) {
    const auto found = saved.find(conditions);
    if (found == saved.end())
      return PrintNotice("the baseline has no result for the " + conditions);
    result[test]["change"] = SpeedOf(result, test) / found->second - 1;
  });
}

// The table ---------------------------------------------------------------------------------------

using Cells = std::vector<std::string>;

// The first `text_columns` are aligned left, and the rest right.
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

// `number` times `scale`, or a dash for null.
std::string Cell(fmt::format_string<const double&> format, const json::Value& number,
                 double scale = 1) {
  return number.is_null() ? "-" : Format(format, scale * number.get<double>());
}

std::string SpeedCell(const json::Value& speed) {
  if (speed.is_null()) return "-";
  return Cell("{:.2f}", speed["tokens_per_second"]) + Cell(" +/- {:.2f}", speed["deviation"]);
}

// A given length is named as llama-bench names it: "pp512 @ d1024".
std::string SpeedHeading(std::string_view name, std::string_view code, std::optional<size_t> length,
                         size_t depth) {
  return (length.value_or(0) != 0 ? Format("{}{}", code, *length) : std::string(name)) +
         (depth != 0 ? Format(" @ d{}", depth) : "") + " tok/s";
}

std::string AsMarkdown(const json::Value& reports, const Lengths& lengths, bool compared) {
  Cells headings = {"model",
                    "kernels",
                    "threads",
                    SpeedHeading("prompt", "pp", lengths.prompt, lengths.depth),
                    SpeedHeading("generation", "tg", lengths.generation, lengths.depth),
                    "bus GB/s",
                    "used"};
  for (const size_t size : kPassSizes) headings.push_back(Format("pass {}", size));
  if (compared) headings.insert(headings.end(), {"prompt change", "generation change"});
  std::vector<Cells> rows = {headings};

  std::string text =
      Format("- {}, {}-bit, on {}\n- CPU: {} x {}, with {} of memory\n", Version("ullm"),
             8 * sizeof(void*), platform::SystemName(), platform::CpuCount(), platform::CpuName(),
             FormatBytes(platform::PhysicalMemory()));
  for (const json::Value& report : reports) {
    const json::Value& model = report["model"];
    std::string name =
        Format("{} {}", model["name"].get<std::string>(), model["type"].get<std::string>());
    std::ranges::replace(name, '|', '/');  // It would end the cell.
    text +=
        Format("- Model: {}, {}, {} a token, {} KV cache; first token: {}; peak memory: {}\n", name,
               Cell("{:.1f}M", model["parameters"], 1e-6), FormatBytes(model["bytes_per_token"]),
               report["kv"].get<std::string>(), Cell("{:.3f} s", report["first_token_seconds"]),
               Cell("{:.1f} MB", report["peak_memory_bytes"], 1e-6));
    for (const json::Value& result : report["results"]) {
      Cells& row = rows.emplace_back(Cells{
          name, result["kernels"], Cell("{}", result["threads"]), SpeedCell(result["prompt"]),
          SpeedCell(result["generation"]), Cell("{:.2f}", result["read_bytes_per_second"], 1e-9),
          Cell("{:.0f}%", result["share_of_bandwidth"], 100)});
      for (const json::Value& cost : result["pass_costs"]) row.push_back(Cell("{:.2f}", cost));
      for (const char* test : {"prompt", "generation"}) {
        if (compared) row.push_back(Cell("{:+.1f}%", json::Member(result[test], "change"), 100));
      }
    }
  }
  return text + "\n" + MarkdownTable(rows, 2) +
         "\n\"bus\" is the measured read bandwidth, and \"used\" the share that generation "
         "reaches.\n"
         "Over 100% means that the model fits in this CPU's cache.\n"
         "\"pass N\" is the time to check N tokens at once, where one token takes 1.\n";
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
      trials.push_back(typed);
      trials.back().threads = threads;
      trials.back().kernels = kernels;
    }
  }
  return trials;
}

Lengths ReadLengths(const Arguments& arguments) {
  constexpr size_t kLongest = size_t{1} << 20;
  const Lengths lengths = {arguments.Whole<size_t>(kPromptTokens, 0, kLongest),
                           arguments.Whole<size_t>(kGenTokens, 0, kLongest),
                           arguments.Whole<size_t>(kDepth, 0, kLongest).value_or(0)};
  if (const auto context = arguments.Whole<size_t>(kContext, 1);
      context && *context < lengths.context()) {
    Fail(Fault::kArgument, "these lengths need a context of {}, but --ctx is {}", lengths.context(),
         *context);
  }
  return lengths;
}

void Bench(const Arguments& arguments) {
  const std::vector<RunOptions> trials = ListTrials(arguments, ReadRunOptions(arguments));
  const Lengths lengths = ReadLengths(arguments);
  LoadOptions load = ReadLoadOptions(arguments);
  load.needs_vocabulary = false;

  // A mistyped name is reported before minutes are spent on the models before it.
  const std::vector<std::string>& paths = arguments.operands();
  for (size_t i = 1; i < paths.size(); ++i) LoadCheckpoint(paths[i], load);
  Baseline saved;
  if (const auto path = arguments.Text(kBaseline)) saved = ReadBaseline(*path);

  json::Value reports;
  if (paths.empty()) {
    const Model model(MakeRandomCheckpoint(kStandIn));
    reports.push_back(BenchModel(model, trials, lengths, platform::MonotonicSeconds()));
  }
  for (const std::string& path : paths) {
    const double started = platform::MonotonicSeconds();  // Loading is part of the wait.
    reports.push_back(BenchModel(Model(OpenCheckpoint(path, load)), trials, lengths, started));
  }
  // The peak is the process's, so it is one model's only if there are no others.
  if (reports.size() == 1) reports[0]["peak_memory_bytes"] = platform::PeakMemory();
  AddBandwidths(reports);
  if (!saved.empty()) AddChanges(saved, reports);
  if (!arguments.Has(kJson)) return Print(AsMarkdown(reports, lengths, !saved.empty()));
  Print(json::Dump(reports.size() == 1 ? reports[0] : reports, 2) + "\n");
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
