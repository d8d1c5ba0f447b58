#include "platform/macosx/kernel/bsd.h"
#include "platform/macosx/kernel/mach.h"
#include "platform/macosx/pool.h"
#include "platform/macosx/runtime/tls.h"
#include "platform/platform.h"

namespace ullm::platform {
namespace {

using darwin::Bsd;

// Ctrl-C must reach the main thread, whose wait for input it ends. A new thread inherits its
// creator's mask, so the mask is changed only while one is made.
class InterruptsBlocked {
 public:
  InterruptsBlocked() { Call(Bsd::kThreadSigMask, kAddToMask, &kInterruptBit, &before_); }
  InterruptsBlocked(const InterruptsBlocked&) = delete;
  InterruptsBlocked& operator=(const InterruptsBlocked&) = delete;
  ~InterruptsBlocked() { Call(Bsd::kThreadSigMask, kSetMask, &before_); }

 private:
  static constexpr int kAddToMask = 1;
  static constexpr int kSetMask = 3;
  static constexpr uint32_t kInterruptBit = 1 << (static_cast<int>(darwin::Signal::kInterrupt) - 1);

  uint32_t before_ = 0;
};

struct Mach {
  // About a hundred thousand cycles: longer than the gaps within a token.
  static constexpr int kSpins = 1 << 15;

  class Semaphore {
   public:
    bool Create() {
      port_ = darwin::CreateSemaphore();
      return port_ != darwin::kNoPort;
    }
    void Signal() const { darwin::SignalSemaphore(port_); }
    void Wait() const { darwin::WaitForSemaphore(port_); }

   private:
    darwin::Port port_ = darwin::kNoPort;
  };

  // One mapping holds a guard page, the stack, and the thread-local storage above it.
  static bool StartThread(void (*function)(void*), void* argument) {
    constexpr size_t kStackSize = size_t{1} << 20;
    constexpr int kNoAccess = 0;
    const size_t size = kStackSize + darwin::ThreadStorageSize();
    std::byte* pages = darwin::MapZeros(size);
    if (pages == nullptr) return false;
    Call(Bsd::kMprotect, pages, darwin::kPageSize, kNoAccess);

    std::byte* stack_top = pages + kStackSize;
    const InterruptsBlocked blocked;
    const bool started = darwin::CreateThread(
        {function, argument, stack_top, darwin::PrepareThreadStorage(stack_top)});
    if (!started) Call(Bsd::kMunmap, pages, size);
    return started;
  }
};

constinit Pool<Mach> pool;

}  // namespace

int StartThreads(int wanted) { return pool.Grow(wanted); }

void RunParts(int parts, PartFunction function, const void* context) {
  pool.Run(parts, function, context);
}

}  // namespace ullm::platform
