#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "platform/common/pool.h"
#include "platform/platform.h"

namespace ullm::platform {
namespace {

struct Posix {
  // Darwin has no sem_init().
  class Semaphore {
   public:
    static bool Create() { return true; }

    void Signal() {
      {
        const std::lock_guard lock(mutex_);
        ++count_;
      }
      changed_.notify_one();
    }

    void Wait() {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return count_ > 0; });
      --count_;
    }

   private:
    std::mutex mutex_;
    std::condition_variable changed_;
    int count_ = 0;
  };

  // Signals must reach the program's own threads. A new thread inherits its creator's mask.
  static bool StartThread(void (*function)(void*), void* argument) {
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool started = true;
    try {
      std::thread(function, argument).detach();
    } catch (const std::exception&) {
      started = false;
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return started;
  }
};

constinit Pool<Posix> pool;

}  // namespace

int StartThreads(int wanted) { return pool.Grow(wanted); }

void RunParts(int parts, PartFunction function, const void* context) {
  pool.Run(parts, function, context);
}

}  // namespace ullm::platform
