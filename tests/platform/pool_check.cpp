// The Mac OS X builds' thread pool under ThreadSanitizer. Every counter here is a plain
// int, so any ordering that the pool fails to give is reported as a race.
#include <semaphore.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

#include "platform/macosx/pool.h"

extern "C" void AnnotateIgnoreSyncBegin(const char* file, int line);
extern "C" void AnnotateIgnoreSyncEnd(const char* file, int line);

namespace {

// The pool claims to need no ordering from the kernel, so the sanitizer is shown none.
template <class Call>
void Unordered(const Call& call) {
  AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
  call();
  AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
}

// Each clock reading advances this much, which decides how soon a waiting thread sleeps.
std::atomic<double> tick = 0;
std::atomic<bool> is_static = false;

template <int kMostWorkers, int kInstance>
struct Posix {
  class Semaphore {
   public:
    bool Create() { return sem_init(&semaphore_, 0, 0) == 0; }
    void Signal() {
      Unordered([this] { sem_post(&semaphore_); });
    }
    void Wait() {
      Unordered([this] { sem_wait(&semaphore_); });
    }

   private:
    sem_t semaphore_{};
  };

  static bool StartThread(void (*function)(void*), void* argument) {
    static int workers = 0;
    if (workers == kMostWorkers) return false;
    ++workers;
    std::thread(function, argument).detach();
    return true;
  }
};

void Expect(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", claim);
  std::_Exit(1);
}

template <class Pool, class Body>
void ParallelFor(Pool& pool, int threads, int parts, const Body& body) {
  const int shares = std::clamp(parts, 1, threads);
  const auto run = [&](int share) {
    for (int part = share; part < parts; part += shares) body(part);
  };
  pool.Run(shares, is_static, ullm::platform::CallPart<decltype(run)>, &run);
}

// Each turn reads what other threads wrote in the turn before. Its first part nests another.
template <class Pool>
void TakeTurns(Pool& pool, int threads) {
  constexpr int kMostParts = 9;
  for (int turn = 0; turn < 200; ++turn) {
    const int parts = turn % (kMostParts + 1);
    std::array<int, kMostParts> visits{};
    std::array<int, 2> inner_visits{};
    ParallelFor(pool, threads, parts, [&](int part) {
      ++visits[part];
      std::this_thread::yield();  // Gives the workers time to claim their shares.
    });
    ParallelFor(pool, threads, parts, [&](int part) {
      ++visits[parts - 1 - part];
      if (part == 0) ParallelFor(pool, threads, 2, [&](int inner) { ++inner_visits[inner]; });
    });
    Expect(std::ranges::count(visits, 2) == parts, "every part runs once");
    Expect(std::ranges::count(inner_visits, parts > 0 ? 1 : 0) == 2, "nested parts run once");
  }
}

template <int kMostWorkers, int kInstance = 0>
void Check(double clock_tick, bool static_schedule) {
  tick = clock_tick;
  is_static = static_schedule;
  static ullm::platform::Pool<Posix<kMostWorkers, kInstance>> pool;
  {
    std::vector<std::jthread> callers;
    for (int wanted = 2; wanted <= 4; ++wanted) {
      callers.emplace_back([wanted] {
        static std::mutex growth;
        std::unique_lock lock(growth);
        const int threads = pool.Grow(wanted);
        lock.unlock();
        Expect(threads == std::min(wanted, kMostWorkers + 1), "Grow counts its threads");
        TakeTurns(pool, threads);
      });
    }
  }
  // This ends only if the parts really run at once.
  constexpr int kThreads = std::min(4, kMostWorkers + 1);
  std::atomic<int> arrived = 0;
  ParallelFor(pool, kThreads, kThreads, [&](int /*part*/) {
    ++arrived;
    while (arrived < kThreads) std::this_thread::yield();
  });
}

// A worker that never gets a CPU, as on a busy machine.
struct NeverScheduled : Posix<0, 0> {
  static bool StartThread(void (* /*function*/)(void*), void* /*argument*/) { return true; }
};

void CheckCallerRunsUnclaimedShares() {
  is_static = false;
  static ullm::platform::Pool<NeverScheduled> pool;
  Expect(pool.Grow(4) == 4, "Grow counts its threads");
  TakeTurns(pool, 4);
}

}  // namespace

namespace ullm::platform {

double MonotonicSeconds() {
  thread_local double now = 0;
  return now += tick.load(std::memory_order_relaxed);
}

}  // namespace ullm::platform

int main() {
  Check<3, 1>(1, true);
  Check<3, 2>(1, false);
  Check<3, 3>(0.0005, false);
  Check<1>(1, false);
  Check<0>(1, false);
  CheckCallerRunsUnclaimedShares();
}
