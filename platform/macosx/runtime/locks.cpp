// What std::mutex, std::call_once and local statics need. These locks are held briefly and rarely
// contended, so a waiter just yields the CPU.
#include <cxxabi.h>
#include <pthread.h>
#include <sys/single_threaded.h>

#include <atomic>
#include <cerrno>

#include "platform/macosx/kernel/mach.h"

namespace {

// A lock is a word that is zero while it is free.
bool TryLock(int& word) {
  return std::atomic_ref(word).exchange(1, std::memory_order_acquire) == 0;
}

void Lock(int& word) {
  while (!TryLock(word)) ullm::darwin::Yield();
}

void Unlock(int& word) { std::atomic_ref(word).store(0, std::memory_order_release); }

// The compiler tests the first byte of a static's eight-byte guard. The rest is ours.
struct [[gnu::may_alias]] Guard {
  uint8_t constructed;
  int lock;
};

Guard& AsGuard(abi::__guard* guard) { return *reinterpret_cast<Guard*>(guard); }

}  // namespace

extern "C" {

char __libc_single_threaded = 0;

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  Lock(mutex->__data.__lock);
  return 0;
}

int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  return TryLock(mutex->__data.__lock) ? 0 : EBUSY;
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  Unlock(mutex->__data.__lock);
  return 0;
}

int pthread_once(pthread_once_t* once, void (*function)()) {
  enum : int { kNew, kRunning, kDone };
  const std::atomic_ref state(*once);
  for (int seen = kNew; !state.compare_exchange_strong(seen, kRunning); seen = kNew) {
    if (seen == kDone) return 0;
    ullm::darwin::Yield();
  }
  try {
    function();
  } catch (...) {
    state = kNew;
    throw;
  }
  state = kDone;
  return 0;
}

}  // extern "C"

// libstdc++'s own would wait on a Linux futex.
int abi::__cxa_guard_acquire(__guard* guard) {
  Lock(AsGuard(guard).lock);
  if (AsGuard(guard).constructed == 0) return 1;
  Unlock(AsGuard(guard).lock);
  return 0;
}

void abi::__cxa_guard_release(__guard* guard) noexcept {
  std::atomic_ref(AsGuard(guard).constructed).store(1, std::memory_order_release);
  Unlock(AsGuard(guard).lock);
}

void abi::__cxa_guard_abort(__guard* guard) noexcept { Unlock(AsGuard(guard).lock); }
