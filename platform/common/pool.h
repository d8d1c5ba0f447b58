// The thread pool behind parallel_for.
//
// A caller reserves idle workers, offers each a share of the parts and runs one share itself. It
// then takes back and runs every share that no worker has started, so a worker without a CPU delays
// nobody. A worker can still lose its CPU in the middle of a share; Throttle bounds that cost.
#ifndef PLATFORM_COMMON_POOL_H_
#define PLATFORM_COMMON_POOL_H_

#include <algorithm>
#include <atomic>
#include <charconv>
#include <climits>
#include <cstddef>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "platform/platform.h"

namespace ullm::platform {

// How long one thread would have taken for all of a region's shares. The longest may include a wait
// for a CPU, so it counts as no longer than the next.
class SerialEstimate {
 public:
  void Add(double share) {
    sum_ += share;
    second_longest_ = std::max(second_longest_, std::min(share, longest_));
    longest_ = std::max(longest_, share);
  }

  double seconds() const { return sum_ - longest_ + second_longest_; }

 private:
  double sum_ = 0;
  double longest_ = 0;
  double second_longest_ = 0;
};

// Adds up the time that using workers has saved or lost. After a net loss the caller runs alone for
// kBackoff times as long, so a busy machine costs at most one part in kBackoff. Times are seconds.
class Throttle {
 public:
  bool AllowsWorkers(double now) const { return now >= alone_until_; }

  void Record(double saved, double now) {
    balance_ = std::min(balance_ + saved, kMaxCredit);
    if (balance_ > -kMaxDebt) return;
    alone_until_ = now + std::min(-balance_ * kBackoff, kMaxAlone);
    balance_ = 0;
  }

 private:
  static constexpr double kMaxCredit = 0.05;  // Covers a few time slices lost on an idle machine.
  static constexpr double kMaxDebt = 0.002;   // Covers waking the workers.
  static constexpr double kBackoff = 16;
  static constexpr double kMaxAlone = 1;  // The loss may have been Ctrl-Z or a sleeping laptop.

  double balance_ = 0;
  double alone_until_ = 0;
};

// Callers share only the reservations, so any number may run at once, or one inside another.
// Workers never exit, so a pool must never be destroyed. `System` supplies:
//
//   class Semaphore, with bool Create(), void Signal() and void Wait();
//   static bool StartThread(void (*function)(void*), void* argument);
template <class System>
class Pool {
 public:
  // Returns how many threads there are now, up to `wanted` and counting the caller.
  int Grow(int wanted) {
    const std::lock_guard lock(growth_);
    wanted = std::min(wanted, ThreadLimit());
    if (threads_ == 1) is_static_ = Environment("ULLM_STATIC_SCHEDULE") == "1";
    while (threads_ < wanted && AddWorker()) ++threads_;
    return std::clamp(wanted, 1, threads_);
  }

  void Run(int parts, PartFunction function, const void* context) {
    thread_local Throttle throttle;
    const double start = MonotonicSeconds();
    const Crew crew = Reserve(throttle.AllowsWorkers(start) ? parts - 1 : 0);
    Share own = {function, context, 0, parts, crew.size + 1};
    for (Worker* worker = crew.first; worker != nullptr; worker = worker->next_in_crew) {
      worker->share = own;
      worker->offer.Signal();
      ++own.first;
    }
    own.Run();
    if (crew.size == 0) return;

    for (Worker* worker = crew.first; worker != nullptr; worker = worker->next_in_crew) {
      worker->is_revoked = !is_static_ && worker->offer.TryTake();
      if (worker->is_revoked) worker->share.Run();
    }
    SerialEstimate serial;
    serial.Add(own.seconds);
    for (Worker* worker = crew.first; worker != nullptr;) {
      if (!worker->is_revoked) worker->done.Wait();
      serial.Add(worker->share.seconds);
      // Another caller may change `next_in_crew` as soon as the worker is released.
      std::exchange(worker, worker->next_in_crew)->reserved.store(0, std::memory_order_release);
    }
    const double end = MonotonicSeconds();
    if (!is_static_) throttle.Record(serial.seconds() - (end - start), end);
  }

 private:
  static constexpr size_t kCacheLine = 128;  // A G5's.

  // A binary semaphore for one waiter, which spins before it sleeps. On PowerPC the release is an
  // lwsync before the store, and the acquire an isync after the load.
  class alignas(kCacheLine) Event {
   public:
    bool Create() { return sleeper_.Create(); }

    void Signal() {
      if (state_.exchange(kSet, std::memory_order_release) == kWaiterAsleep) sleeper_.Signal();
    }

    // Any thread may call this, and only one of them takes the signal.
    bool TryTake() {
      int expected = kSet;
      return state_.compare_exchange_strong(expected, kClear, std::memory_order_acquire);
    }

    void Wait() {
      while (!SpinAndTake()) {
        int expected = kClear;
        if (state_.compare_exchange_strong(expected, kWaiterAsleep, std::memory_order_relaxed)) {
          sleeper_.Wait();
        }
      }
    }

   private:
    enum : int { kClear, kSet, kWaiterAsleep };

    bool SpinAndTake() {
      constexpr double kSpinSeconds = 0.001;  // Longer than the gap between two tokens.
      constexpr int kSpinsPerClockReading = 2000;
      const double deadline = MonotonicSeconds() + kSpinSeconds;
      do {
        for (int spin = 0; spin < kSpinsPerClockReading; ++spin) {
          if (state_.load(std::memory_order_relaxed) == kSet && TryTake()) return true;
#ifdef __x86_64__
          __builtin_ia32_pause();
#endif
        }
      } while (MonotonicSeconds() < deadline);
      return false;
    }

    std::atomic<int> state_{kClear};
    typename System::Semaphore sleeper_;
  };

  struct Share {
    PartFunction function;
    const void* context;
    int first;
    int end;
    int step;
    double seconds = 0;  // How long Run() took.

    void Run() {
      const double start = MonotonicSeconds();
      for (int part = first; part < end; part += step) function(context, part);
      seconds = MonotonicSeconds() - start;
    }
  };

  struct Worker {
    Event offer;
    Event done;
    alignas(kCacheLine) Share share{};
    // Only callers touch this cache line.
    alignas(kCacheLine) std::atomic<int> reserved{0};
    bool is_revoked = false;
    Worker* next_in_crew = nullptr;
    Worker* older = nullptr;
  };

  // The workers that one caller has reserved.
  struct Crew {
    Worker* first = nullptr;
    int size = 0;
  };

  // Batch schedulers and users' scripts set OpenMP's variable to limit a program's threads.
  static int ThreadLimit() {
    const std::string text = Environment("OMP_THREAD_LIMIT").value_or("");
    int limit = 0;
    std::from_chars(text.data(), text.data() + text.size(), limit);
    return limit > 0 ? limit : INT_MAX;
  }

  static void Work(void* argument) {
    Worker& self = *static_cast<Worker*>(argument);
    while (true) {
      self.offer.Wait();
      self.share.Run();
      self.done.Signal();
    }
  }

  bool AddWorker() {
    std::unique_ptr<Worker> worker(new (std::nothrow) Worker);
    if (!worker || !worker->offer.Create() || !worker->done.Create()) return false;
    worker->older = newest_.load(std::memory_order_relaxed);
    if (!System::StartThread(Work, worker.get())) return false;
    newest_.store(worker.release(), std::memory_order_release);
    return true;
  }

  Crew Reserve(int wanted) {
    Crew crew;
    Worker* worker = newest_.load(std::memory_order_acquire);
    for (; worker != nullptr && crew.size < wanted; worker = worker->older) {
      if (worker->reserved.exchange(1, std::memory_order_acquire) != 0) continue;
      worker->next_in_crew = std::exchange(crew.first, worker);
      ++crew.size;
    }
    return crew;
  }

  alignas(kCacheLine) std::atomic<Worker*> newest_{nullptr};
  std::mutex growth_;
  int threads_ = 1;
  // Every share then runs on its own thread, so that each thread's instructions can be counted.
  bool is_static_ = false;
};

}  // namespace ullm::platform

#endif  // PLATFORM_COMMON_POOL_H_
