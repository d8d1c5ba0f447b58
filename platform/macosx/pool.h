// A thread pool, since these builds cannot link OpenMP.
#ifndef PLATFORM_MACOSX_POOL_H_
#define PLATFORM_MACOSX_POOL_H_

#include <array>
#include <atomic>
#include <memory>
#include <new>

#include "platform/common/threads.h"

namespace ullm::platform {

// The caller offers each worker a share and runs one itself. It then takes back and runs every
// share that no worker has started, so a worker without a CPU delays nobody. A second caller, such
// as a share itself, runs alone. Workers never exit, so a pool must never be destroyed. `System`
// supplies:
//
//   class Semaphore, with bool Create(), void Signal() and void Wait();
//   static bool StartThread(void (*function)(void*), void* argument);
template <class System>
class Pool {
 public:
  // As StartTeam(). For one caller at a time.
  int Grow(int wanted) {
    while (threads_ < wanted) {
      std::unique_ptr<Worker> worker(new (std::nothrow) Worker);
      if (!worker || !worker->offer.Create() || !worker->done.Create()) break;
      worker->share = threads_;
      if (!System::StartThread(Work, worker.get())) break;
      workers_[threads_++ - 1] = worker.release();
    }
    return std::min(wanted, threads_);
  }

  // As RunOnTeam().
  void Run(int shares, bool is_static, PartFunction function, const void* context) {
    if (is_busy_.exchange(1, std::memory_order_acquire) != 0) {
      for (int share = 0; share < shares; ++share) function(context, share);
      return;
    }
    const std::span workers = std::span(workers_).first(shares - 1);
    for (Worker* worker : workers) {
      worker->function = function;
      worker->context = context;
      worker->offer.Signal();
    }
    function(context, 0);
    for (Worker* worker : workers) {
      if (!is_static && worker->offer.TryTake()) worker->RunShare();
    }
    for (Worker* worker : workers) worker->done.Wait();
    is_busy_.store(0, std::memory_order_release);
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
        }
      } while (MonotonicSeconds() < deadline);
      return false;
    }

    std::atomic<int> state_{kClear};
    typename System::Semaphore sleeper_;
  };

  struct Worker {
    Event offer;
    Event done;
    PartFunction function = nullptr;
    const void* context = nullptr;
    int share = 0;

    void RunShare() {
      function(context, share);
      done.Signal();
    }
  };

  static void Work(void* argument) {
    Worker& self = *static_cast<Worker*>(argument);
    while (true) {
      self.offer.Wait();
      self.RunShare();
    }
  }

  std::array<Worker*, kMostShares> workers_{};
  int threads_ = 1;
  std::atomic<int> is_busy_{0};
};

}  // namespace ullm::platform

#endif  // PLATFORM_MACOSX_POOL_H_
