// The thread pool behind parallel_for. It knows no system, so ThreadSanitizer can check it on any.
#ifndef PLATFORM_MACOSX_POOL_H_
#define PLATFORM_MACOSX_POOL_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "platform/platform.h"

namespace ullm::platform {

// A caller claims idle workers, hands each a share of the parts, does one share itself and waits.
// Callers share nothing but the claims, so any number of them may run, one inside another too.
// Workers never end, so a pool must never be destroyed. `System` supplies:
//
//   class Semaphore, with bool Create(), void Signal() and void Wait();
//   static bool StartThread(void (*function)(void*), void* argument);
//   static constexpr int kSpins, the times that a thread looks for a signal before it sleeps.
template <class System>
class Pool {
 public:
  // Returns how many threads a caller can now count on, itself among them.
  int Grow(int wanted) {
    const std::lock_guard lock(growth_);
    while (threads_ < wanted && AddWorker()) ++threads_;
    return std::clamp(wanted, 1, threads_);
  }

  void Run(int parts, PartFunction function, const void* context) {
    const Team team = Claim(parts - 1);
    Share share = {function, context, 0, parts, team.size + 1};
    for (Worker* worker = team.first; worker != nullptr; worker = worker->teammate) {
      worker->share = share;
      worker->start.Signal();
      ++share.first;
    }
    share.Do();
    for (Worker* worker = team.first; worker != nullptr;) {
      worker->done.Wait();
      // The next owner may change `teammate` as soon as the claim is gone.
      std::exchange(worker, worker->teammate)->claimed.store(0, std::memory_order_release);
    }
  }

 private:
  static constexpr size_t kCacheLine = 128;  // A G5's.

  // Passes one thread's writes to another, and enters the kernel only if that one has gone to
  // sleep. On PowerPC the release is an lwsync before the store, and the acquire an isync after the
  // load.
  class alignas(kCacheLine) Gate {
   public:
    bool Create() { return sleeper_.Create(); }

    void Signal() {
      if (signals_.fetch_add(1, std::memory_order_release) < 0) sleeper_.Signal();
    }

    void Wait() {
      for (int spin = 0; spin < System::kSpins; ++spin) {
        if (signals_.load(std::memory_order_relaxed) > 0) break;
      }
      if (signals_.fetch_sub(1, std::memory_order_acquire) > 0) return;
      sleeper_.Wait();
      // This pairs with Signal's release, so that we rely on no barrier inside the kernel.
      while (signals_.load(std::memory_order_acquire) < 0) {
      }
    }

   private:
    std::atomic<int> signals_{0};  // -1 while the waiter sleeps.
    typename System::Semaphore sleeper_;
  };

  struct Share {
    PartFunction function;
    const void* context;
    int first;
    int end;
    int step;

    void Do() const {
      for (int part = first; part < end; part += step) function(context, part);
    }
  };

  struct Worker {
    Gate start;
    Gate done;
    alignas(kCacheLine) Share share{};
    // Only callers touch this line.
    alignas(kCacheLine) std::atomic<int> claimed{0};
    Worker* teammate = nullptr;
    Worker* older = nullptr;
  };

  struct Team {
    Worker* first = nullptr;
    int size = 0;
  };

  static void Work(void* argument) {
    Worker& self = *static_cast<Worker*>(argument);
    while (true) {
      self.start.Wait();
      self.share.Do();
      self.done.Signal();
    }
  }

  bool AddWorker() {
    std::unique_ptr<Worker> worker(new (std::nothrow) Worker);
    if (!worker || !worker->start.Create() || !worker->done.Create()) return false;
    worker->older = newest_.load(std::memory_order_relaxed);
    if (!System::StartThread(Work, worker.get())) return false;
    newest_.store(worker.release(), std::memory_order_release);
    return true;
  }

  Team Claim(int wanted) {
    Team team;
    Worker* worker = newest_.load(std::memory_order_acquire);
    for (; worker != nullptr && team.size < wanted; worker = worker->older) {
      if (worker->claimed.exchange(1, std::memory_order_acquire) != 0) continue;
      worker->teammate = std::exchange(team.first, worker);
      ++team.size;
    }
    return team;
  }

  alignas(kCacheLine) std::atomic<Worker*> newest_{nullptr};
  std::mutex growth_;
  int threads_ = 1;
};

}  // namespace ullm::platform

#endif  // PLATFORM_MACOSX_POOL_H_
