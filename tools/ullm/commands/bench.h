// What `ullm bench` and `ullm report` share. Results are gathered as the JSON that --json prints,
// and every other format is made from that.
#ifndef TOOLS_ULLM_COMMANDS_BENCH_H_
#define TOOLS_ULLM_COMMANDS_BENCH_H_

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "ullm/base/json.h"
#include "ullm/base/pages.h"
#include "ullm/model/transformer.h"

namespace ullm::cli {

template <class Work>
double Time(const Work& work) {
  const double start = platform::MonotonicSeconds();
  work();
  return std::max(platform::MonotonicSeconds() - start, 1e-9);
}

inline constexpr std::array<size_t, 3> kPassSizes = {2, 4, 8};

// In tokens. A length of 0 is skipped, and one that the context cannot hold is cut.
struct Workload {
  std::vector<size_t> prompts = {64};
  std::vector<size_t> generations = {16};
  size_t depth = 0;  // What the context holds before each run.
  size_t repetitions = 3;
};

Checkpoint MakeStandIn();  // A model for those who name none.

json::Value DescribeMachine();  // With the program's version and commit.

// DescribeMachine(), the model, and a result for each trial and each pair of lengths. `started` is
// when the clock for the first token began.
json::Value BenchModel(const Model& model, const std::vector<RunOptions>& trials,
                       const Workload& workload, double started);

// Times reads of a buffer that is larger than any cache.
class MemoryTimer {
 public:
  // Has the CPU fetch 512 bytes from each of four places, `stride` apart.
  using StreamHint = void (*)(const std::byte* first, size_t stride);

  MemoryTimer();

  // Bytes a second. Lines are asked for `ahead` bytes early, if that is not 0, through `hint` or
  // else one by one.
  double Read(int threads, size_t ahead, StreamHint hint = nullptr) const;
  double Best(int threads) const;

 private:
  Buffer<std::byte> buffer_;
};

using Cells = std::vector<std::string>;

// The first `text_columns` are aligned left, and the rest right.
std::string MarkdownTable(const std::vector<Cells>& rows, size_t text_columns);
// `number` times `scale`, or a dash for null.
std::string Cell(fmt::format_string<const double&> format, const json::Value& number,
                 double scale = 1);
// The list items for what DescribeMachine() and BenchModel() give.
std::string MachineAsMarkdown(const json::Value& report);
std::string ModelAsMarkdown(const json::Value& report);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_BENCH_H_
