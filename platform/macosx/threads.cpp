// The team is a Pool of Mach threads.
#include "platform/macosx/darwin.h"
#include "platform/macosx/kernel.h"
#include "platform/macosx/pool.h"

namespace ullm::platform {
namespace {

struct Mach {
  using Semaphore = platform::Semaphore;

  // One mapping holds a guard page, the stack, and the thread-local storage above it.
  static bool StartThread(void (*function)(void*), void* argument) {
    constexpr size_t kStackSize = size_t{1} << 20;
    const size_t size = kStackSize + ThreadStorageSize();
    std::byte* pages = AllocatePages(size);
    if (pages == nullptr) return false;
    mprotect(pages, kPageSize, PROT_NONE);

    std::byte* stack_top = pages + kStackSize;
    // Signals must reach the main thread, whose waits they end. A new thread inherits its mask.
    constexpr uint32_t kAllButFaults = ~uint32_t{0xff8};  // SIGILL (4) to SIGSYS (12).
    uint32_t before = 0;
    pthread_sigmask(SIG_BLOCK, &kAllButFaults, &before);
    const bool started =
        CreateThread(function, argument, stack_top, PrepareThreadStorage(stack_top));
    pthread_sigmask(SIG_SETMASK, &before);
    if (!started) munmap(pages, size);
    return started;
  }
};

constinit Pool<Mach> pool;

}  // namespace

int StartTeam(int wanted) { return pool.Grow(wanted); }

void RunOnTeam(int /*threads*/, int shares, bool is_static, PartFunction function,
               const void* context) {
  pool.Run(shares, is_static, function, context);
}

}  // namespace ullm::platform
