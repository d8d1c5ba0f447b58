// parallel_for: deals the parts into a share for each thread, and decides whether to use the
// threads.
#include "platform/common/threads.h"

#include <array>
#include <charconv>
#include <mutex>

namespace ullm::platform {
namespace {

std::atomic<int> team_size{1};

// Batch schedulers set OpenMP's variable to limit a program's threads. It holds on Mac OS X too.
int ThreadLimit() {
  const std::string text = Environment("OMP_THREAD_LIMIT").value_or("");
  int limit = 0;
  std::from_chars(text.data(), text.data() + text.size(), limit);
  return limit > 0 ? std::min(limit, kMostShares) : kMostShares;
}

}  // namespace

int StartThreads(int wanted) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  wanted = std::min(wanted, ThreadLimit());
  if (wanted > team_size) team_size = std::max(StartTeam(wanted), team_size.load());
  return std::clamp(wanted, 1, team_size.load());
}

void RunParts(int parts, PartFunction function, const void* context) {
  // For counting each thread's instructions.
  static const bool is_static = Environment("ULLM_STATIC_SCHEDULE") == "1";
  thread_local Throttle throttle;
  const double start = MonotonicSeconds();
  const int threads = throttle.AllowsWorkers(start) ? team_size.load() : 1;
  const int shares = std::min(parts, threads);
  if (shares <= 1) {
    for (int part = 0; part < parts; ++part) function(context, part);
    return;
  }

  std::array<double, kMostShares> seconds;
  const auto run = [&](int share) {
    const double began = MonotonicSeconds();
    for (int part = share; part < parts; part += shares) function(context, part);
    seconds[share] = MonotonicSeconds() - began;
  };
  RunOnTeam(threads, shares, is_static, CallPart<decltype(run)>, &run);
  const double end = MonotonicSeconds();
  const double alone = SerialSeconds(std::span(seconds).first(shares));
  if (!is_static) throttle.Record(alone - (end - start), end);
}

}  // namespace ullm::platform
