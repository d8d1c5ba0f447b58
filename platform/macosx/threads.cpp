#include "platform/common/pool.h"
#include "platform/macosx/kernel/bsd.h"
#include "platform/macosx/kernel/mach.h"
#include "platform/macosx/runtime/tls.h"
#include "platform/platform.h"

namespace ullm::platform {
namespace {

using darwin::Bsd;

// Signals must reach the main thread, whose waits they end. A new thread inherits its creator's
// mask, so the mask is changed only while one is made.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    Call(Bsd::kThreadSigMask, darwin::MaskChange::kBlock, &kAllButFaults, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { Call(Bsd::kThreadSigMask, darwin::MaskChange::kSet, &before_); }

 private:
  static constexpr uint32_t kAllButFaults = ~uint32_t{0xff8};  // SIGILL (4) to SIGSYS (12).

  uint32_t before_ = 0;
};

struct Mach {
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
    const SignalsBlocked blocked;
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
