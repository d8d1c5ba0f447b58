// What `ullm bench` found, as Markdown or JSON, and beside a saved run.
#ifndef TOOLS_ULLM_COMMANDS_BENCH_REPORT_H_
#define TOOLS_ULLM_COMMANDS_BENCH_REPORT_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/ullm/commands/bench/timing.h"
#include "tools/ullm/common/weight_stats.h"

namespace ullm::cli {

// A result from a saved run. A speed that it lacks is empty.
struct SavedResult {
  std::string model;
  std::string type;
  std::string kernels;
  int64_t threads = 0;
  int64_t depth = 0;
  std::optional<Speed> prompt;
  std::optional<Speed> generation;
};

struct BenchResult {
  std::string_view kernels;
  int threads;
  Speeds speeds;
  double bandwidth = 0;  // What that many threads can read, in bytes a second.
  const SavedResult* baseline = nullptr;
};

// One model's results.
struct BenchReport {
  WeightStats stats;
  Lengths lengths;
  KvType kv = KvType::kF32;
  double first_token_seconds = 0;
  uint64_t peak_memory = 0;  // 0 if it is not known.
  std::vector<BenchResult> results;
};

// Reads what AsJson wrote, in this release or an earlier one.
std::vector<SavedResult> ReadBaseline(const std::string& path);

// Gives each result the saved one of the same model, kernels, threads and depth. If there is only
// one of each, they are compared whatever they are. Warns of any that differ in length or have
// none.
void MatchBaseline(std::span<const SavedResult> saved, std::span<BenchReport> reports);

// One model's report is an object, and several are an array of them.
std::string AsJson(std::span<const BenchReport> reports);
std::string AsMarkdown(std::span<const BenchReport> reports);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_BENCH_REPORT_H_
