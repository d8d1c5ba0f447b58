// The measurements behind `ullm bench`. Each is bounded by time, so a slow machine does less work.
#ifndef TOOLS_ULLM_COMMANDS_BENCH_TIMING_H_
#define TOOLS_ULLM_COMMANDS_BENCH_TIMING_H_

#include <cstddef>

#include "ullm/model/session.h"

namespace ullm::cli {

// Tokens a second, over several runs.
struct Speed {
  double mean = 0;
  double deviation = 0;  // The sample standard deviation.
  size_t runs = 0;
  size_t tokens = 0;  // In each run.
};

struct Speeds {
  Speed prompt;
  Speed generation;
};

// Evaluates a short prompt, which also brings the weights in from disk.
void EvaluateFirstPrompt(Session& session);

// Takes about `seconds` at most, unless a single token takes more than a tenth of that.
Speeds MeasureSpeeds(Session& session, double seconds);

// The bytes a second that this many threads can read from memory, at best.
double MeasureBandwidth(int threads);

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_BENCH_TIMING_H_
