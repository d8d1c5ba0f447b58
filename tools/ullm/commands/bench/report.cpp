#include "tools/ullm/commands/bench/report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "platform/platform.h"
#include "tools/console/console.h"
#include "ullm/base/error.h"
#include "ullm/base/json.h"
#include "ullm/tensor/type.h"

namespace ullm::cli {
namespace {

std::string_view MainType(const BenchReport& report) {
  return InfoOf(report.stats.types.front().type).name;
}

// The share of the measured bandwidth that generation reaches.
std::optional<double> Share(const BenchReport& report, const BenchResult& result) {
  if (!result.speeds.generation) return std::nullopt;
  return result.speeds.generation->mean * static_cast<double>(report.stats.token_bytes) /
         result.bandwidth;
}

// For the prompt and for generation: 0.1 is a tenth faster than the baseline.
std::array<std::optional<double>, 2> Changes(const BenchResult& result) {
  if (result.baseline == nullptr) return {};
  const auto change = [](const std::optional<Speed>& now, const std::optional<Speed>& before) {
    return now && before ? std::optional(now->mean / before->mean - 1) : std::nullopt;
  };
  return {change(result.speeds.prompt, result.baseline->prompt),
          change(result.speeds.generation, result.baseline->generation)};
}

std::optional<Speed> ReadSpeed(const json::Value& result, std::string_view key) {
  const json::Value& speed = json::FindObject(result, key);
  const double mean = json::FindNumber(speed, "tokens_per_second").value_or(0);
  if (mean <= 0) return std::nullopt;
  return Speed{.mean = mean,
               .tokens = static_cast<size_t>(json::FindInteger(speed, "tokens").value_or(0))};
}

void ReadReport(const json::Value& report, std::vector<SavedResult>& saved) {
  const json::Value& model = json::FindObject(report, "model");
  for (const json::Value& result : json::FindArray(report, "results")) {
    saved.push_back({std::string(json::FindString(model, "name").value_or("")),
                     std::string(json::FindString(model, "type").value_or("")),
                     std::string(json::FindString(result, "kernels").value_or("")),
                     json::FindInteger(result, "threads").value_or(0),
                     json::FindInteger(report, "depth").value_or(0), ReadSpeed(result, "prompt"),
                     ReadSpeed(result, "generation")});
    if (!saved.back().prompt && !saved.back().generation) saved.pop_back();
  }
}

json::Value OrNull(std::optional<double> number) {
  return number ? json::Value(*number) : json::Value();
}

json::Value SpeedJson(const std::optional<Speed>& speed, std::optional<double> change) {
  if (!speed) return nullptr;
  json::Value object = {{"tokens_per_second", speed->mean},
                        {"deviation", speed->deviation},
                        {"runs", speed->runs},
                        {"tokens", speed->tokens}};
  if (change) object["change"] = *change;
  return object;
}

json::Value ReportJson(const BenchReport& report) {
  json::Value results = json::Value::array();
  for (const BenchResult& result : report.results) {
    json::Value passes;
    for (size_t i = 0; i < kPassSizes.size(); ++i) {
      passes[Format("{}", kPassSizes[i])] = OrNull(result.speeds.passes[i]);
    }
    const auto changes = Changes(result);
    results.push_back({{"kernels", result.kernels},
                       {"threads", result.threads},
                       {"prompt", SpeedJson(result.speeds.prompt, changes[0])},
                       {"generation", SpeedJson(result.speeds.generation, changes[1])},
                       {"pass_costs", passes},
                       {"read_bytes_per_second", result.bandwidth},
                       {"share_of_bandwidth", OrNull(Share(report, result))}});
  }
  return {{"version", ULLM_VERSION},
          {"machine",
           {{"cpu", platform::CpuName()},
            {"cpus", platform::CpuCount()},
            {"memory_bytes", platform::PhysicalMemory()},
            {"system", platform::SystemName()},
            {"program_bits", 8 * sizeof(void*)}}},
          {"model",
           {{"name", report.stats.name},
            {"type", MainType(report)},
            {"parameters", report.stats.total.weights},
            {"bytes_per_token", report.stats.token_bytes}}},
          {"kv", NameOf(report.kv)},
          {"depth", report.lengths.depth},
          {"first_token_seconds", report.first_token_seconds},
          {"peak_memory_bytes",
           report.peak_memory != 0 ? json::Value(report.peak_memory) : json::Value()},
          {"results", results}};
}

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

// A given length is named as llama-bench names it: "pp512 @ d1024".
std::string SpeedHeading(std::string_view name, std::string_view code, std::optional<size_t> length,
                         size_t depth) {
  return (length.value_or(0) != 0 ? Format("{}{}", code, *length) : std::string(name)) +
         (depth != 0 ? Format(" @ d{}", depth) : "") + " tok/s";
}

std::string SpeedCell(const std::optional<Speed>& speed) {
  if (!speed) return "-";
  const int decimals = speed->mean < 10 ? 2 : 1;
  return Format("{:.{}f} +/- {:.{}f}", speed->mean, decimals, speed->deviation, decimals);
}

Cells ResultCells(const BenchReport& report, const BenchResult& result, bool compared) {
  const std::optional<double> share = Share(report, result);
  Cells cells = {std::string(result.kernels),
                 Format("{}", result.threads),
                 SpeedCell(result.speeds.prompt),
                 SpeedCell(result.speeds.generation),
                 Format("{:.2f}", result.bandwidth / 1e9),
                 share ? Format("{:.0f}%", 100 * *share) : "-"};
  for (const auto cost : result.speeds.passes) {
    cells.push_back(cost ? Format("{:.2f}", *cost) : "-");
  }
  for (const auto change : Changes(result)) {
    if (compared) cells.push_back(change ? Format("{:+.1f}%", 100 * *change) : "-");
  }
  return cells;
}

}  // namespace

std::vector<SavedResult> ReadBaseline(const std::string& path) {
  const json::Value document = json::ReadFile(path);
  return InFile(path, [&] {
    std::vector<SavedResult> saved;
    if (document.is_array()) {
      for (const json::Value& report : document) ReadReport(report, saved);
    } else {
      ReadReport(document, saved);
    }
    if (saved.empty()) Fail(Fault::kMalformed, "it holds no speeds; save some with bench --json");
    return saved;
  });
}

void MatchBaseline(std::span<const SavedResult> saved, std::span<BenchReport> reports) {
  const bool single = saved.size() == 1 && reports.size() == 1 && reports[0].results.size() == 1;
  for (BenchReport& report : reports) {
    const Lengths& lengths = report.lengths;
    for (BenchResult& result : report.results) {
      const auto found = std::ranges::find_if(saved, [&](const SavedResult& old) {
        return single || (old.model == report.stats.name && old.type == MainType(report) &&
                          old.kernels == result.kernels && old.threads == result.threads &&
                          old.depth == static_cast<int64_t>(lengths.depth));
      });
      const std::string name =
          Format("{} {} with {} kernels, --threads {} and --depth {}", report.stats.name,
                 MainType(report), result.kernels, result.threads, lengths.depth);
      if (found == saved.end()) {
        PrintNotice("the baseline has no result for " + name);
        continue;
      }
      result.baseline = &*found;
      const auto differs = [](std::optional<size_t> length, const std::optional<Speed>& old) {
        return length.value_or(0) != 0 && old && old->tokens != length;
      };
      if (differs(lengths.prompt, found->prompt) ||
          differs(lengths.generation, found->generation) ||
          found->depth != static_cast<int64_t>(lengths.depth)) {
        PrintNotice("the baseline used other lengths for " + name);
      }
    }
  }
}

std::string AsJson(std::span<const BenchReport> reports) {
  json::Value all = json::Value::array();
  for (const BenchReport& report : reports) all.push_back(ReportJson(report));
  return json::Dump(reports.size() == 1 ? all.front() : all, 2) + "\n";
}

std::string AsMarkdown(std::span<const BenchReport> reports) {
  const bool several = reports.size() > 1;
  const bool compared = std::ranges::any_of(reports, [](const BenchReport& report) {
    return std::ranges::any_of(report.results, &BenchResult::baseline);
  });
  const Lengths& lengths = reports.front().lengths;
  Cells headings = {"kernels",
                    "threads",
                    SpeedHeading("prompt", "pp", lengths.prompt, lengths.depth),
                    SpeedHeading("generation", "tg", lengths.generation, lengths.depth),
                    "bus GB/s",
                    "used"};
  for (const size_t size : kPassSizes) headings.push_back(Format("pass {}", size));
  if (compared) headings.insert(headings.end(), {"prompt change", "generation change"});
  if (several) headings.insert(headings.begin(), "model");

  std::string text = Format("- ullm {}, {}-bit, on {}\n", ULLM_VERSION, 8 * sizeof(void*),
                            platform::SystemName()) +
                     Format("- CPU: {} x {}, with {} of memory\n", platform::CpuCount(),
                            platform::CpuName(), FormatBytes(platform::PhysicalMemory()));
  std::vector<Cells> rows = {headings};
  bool cached = false;
  for (const BenchReport& report : reports) {
    const WeightStats& stats = report.stats;
    text += Format("- Model: {}, {:.1f}M, {}, {} a token, {} KV cache\n", stats.name,
                   static_cast<double>(stats.total.weights) / 1e6, MainType(report),
                   FormatBytes(stats.token_bytes), NameOf(report.kv)) +
            Format("{}- First token: {:.3f} s; peak memory: {}\n", several ? "  " : "",
                   report.first_token_seconds,
                   report.peak_memory != 0 ? FormatBytes(report.peak_memory) : "unknown");
    std::string name = Format("{} {}", stats.name, MainType(report));
    std::ranges::replace(name, '|', '/');  // It would end the cell.
    for (const BenchResult& result : report.results) {
      rows.push_back(ResultCells(report, result, compared));
      if (several) rows.back().insert(rows.back().begin(), name);
      cached = cached || Share(report, result) > 1;
    }
  }
  text +=
      "\n" + MarkdownTable(rows, several ? 2 : 1) +
      "\n\"bus\" is the measured read bandwidth, and \"used\" the share that generation reaches.\n"
      "\"pass N\" is the time to check N tokens at once, where one token takes 1.\n";
  return cached ? text + "Over 100% means that the model fits in this CPU's cache.\n" : text;
}

}  // namespace ullm::cli
