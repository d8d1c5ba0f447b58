// The measurements behind `ullm bench`. Unless lengths are given, a slow machine does less work.
#ifndef TOOLS_ULLM_COMMANDS_BENCH_TIMING_H_
#define TOOLS_ULLM_COMMANDS_BENCH_TIMING_H_

#include <array>
#include <cstddef>
#include <optional>

#include "ullm/model/session.h"

namespace ullm::cli {

// In tokens. An unset length is chosen to fit the time, and 0 skips that measurement.
struct Lengths {
  std::optional<size_t> prompt;
  std::optional<size_t> generation;
  size_t depth = 0;  // What the context holds before each run.
};

// Tokens a second, over several runs.
struct Speed {
  double mean = 0;
  double deviation = 0;  // The sample standard deviation.
  size_t runs = 0;
  size_t tokens = 0;  // In each run.
};

inline constexpr std::array<size_t, 3> kPassSizes = {2, 4, 8};

// Each is empty if it was skipped, or does not fit in the context.
struct Speeds {
  std::optional<Speed> prompt;
  std::optional<Speed> generation;
  // The time of a pass that gives the logits of so many tokens, where one token's is 1.
  std::array<std::optional<double>, kPassSizes.size()> passes;
};

// Evaluates a short prompt, which also brings the weights in from disk.
void EvaluateFirstPrompt(Session& session);

// Takes about `seconds`, or longer if two runs of the given lengths do. They must fit the context.
Speeds MeasureSpeeds(Session& session, const Lengths& lengths, double seconds);

// The bytes a second that this many threads can read from memory, at best.
double MeasureBandwidth(int threads);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_BENCH_TIMING_H_
