// The team is OpenMP's. Each thread that calls the library gets one of its own.
#include "platform/common/threads.h"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <mutex>
#include <thread>

namespace ullm::platform {
namespace {

std::atomic<int> is_forked{0};  // libgomp would wait for workers that the child does not have.
thread_local int started = 1;
thread_local int tried = 1;

// OpenMP's runtime ends the process if it cannot create a thread, so this tries first.
bool CanCreate(int count) {
  std::mutex gate;
  std::vector<std::jthread> threads;
  const std::lock_guard closed(gate);
  try {
    for (int i = 0; i < count; ++i) threads.emplace_back([&] { const std::lock_guard pass(gate); });
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

int StartTeam(int wanted) {
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] { is_forked = 1; });
  if (is_forked != 0) return 1;
  tried = std::max(tried, wanted);

  // Signals must reach the program's own threads. A new thread inherits its creator's mask.
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  int count = 0;
  if (wanted > started && CanCreate(wanted - started)) {
    started = wanted;
    // The kernel counts a thread against its limits for a moment after it has been joined.
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
#pragma omp parallel num_threads(started) reduction(+ : count)
  ++count;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return count;
}

// The whole team enters every region, because changing its size ends and creates threads.
void RunOnTeam(int threads, int shares, bool is_static, PartFunction function,
               const void* context) {
  if (tried < threads) StartTeam(threads);
  if (is_forked != 0) {
    for (int share = 0; share < shares; ++share) function(context, share);
  } else if (is_static) {  // NOLINT(bugprone-branch-clone): the schedules differ.
#pragma omp parallel for num_threads(started) schedule(static, 1)
    for (int share = 0; share < shares; ++share) function(context, share);
  } else {
#pragma omp parallel for num_threads(started) schedule(dynamic)
    for (int share = 0; share < shares; ++share) function(context, share);
  }
}

}  // namespace ullm::platform
