// What exceptions, assertions, errno, locks and local statics need from a C library.
#include <cxxabi.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/single_threaded.h>

#include <atomic>
#include <cassert>
#include <cerrno>
#include <cstdlib>
#include <exception>

#include "platform/macosx/kernel.h"

using ullm::platform::Panic;

// libm sets this by its name. Our own calls return their errors instead.
thread_local int error_number asm("errno") = 0;

extern "C" {

int* __errno_location() noexcept { return &error_number; }

// The unwinder asks which program holds an address. There is only one.
int _dl_find_object(void* address, dl_find_object* found) noexcept {
  using ullm::platform::image_end;
  using ullm::platform::image_text;
  if (address < image_text || address >= image_end) return -1;
  *found = {};
  found->dlfo_map_start = image_text;
  found->dlfo_map_end = image_end;
  found->dlfo_eh_frame = ullm::platform::image_unwind_index;
  return 0;
}

// libstdc++ passes its exceptions' messages through these two. It has Linux's numbers.
const char* gettext(const char* text) { return text; }
const char* strerror(int /*number*/) { return "error in the C++ library"; }

// Boost.System names this.
const char* strerror_r(int number, char* /*buffer*/, size_t /*size*/) { return strerror(number); }

void abort() noexcept { Panic({"aborted"}); }

[[noreturn]] void __stack_chk_fail() { Panic({"the stack was overwritten"}); }

[[noreturn]] void __stack_chk_fail_local() { __stack_chk_fail(); }

[[noreturn]] void __assert_fail(const char* assertion, const char* file, unsigned /*line*/,
                                const char* /*function*/) noexcept {
  Panic({file, ": failed assertion: ", assertion});
}

}  // extern "C"

// libstdc++'s own would bring in stdio.
void __gnu_cxx::__verbose_terminate_handler() {
  if (abi::__cxa_current_exception_type() == nullptr) Panic({"terminated"});
  try {
    throw;
  } catch (const std::exception& exception) {
    Panic({"uncaught exception: ", exception.what()});
  } catch (...) {
    Panic({"uncaught exception"});
  }
}

namespace {

// A lock is a word that is zero while it is free. These are held briefly and rarely contended, so a
// waiter just yields the CPU.
bool TryLock(int& word) {
  return std::atomic_ref(word).exchange(1, std::memory_order_acquire) == 0;
}

void Lock(int& word) {
  while (!TryLock(word)) ullm::platform::Yield();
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
    ullm::platform::Yield();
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

// from_chars shares an object file with std::pmr's pools, so the linker wants what they call.
// Nothing of ours uses those pools, or std::shared_mutex.
void Unreached() { Panic({"this build has no shared locks or thread keys"}); }

[[gnu::alias("Unreached")]] void Getspecific() asm("pthread_getspecific");
[[gnu::alias("Unreached")]] void KeyCreate() asm("pthread_key_create");
[[gnu::alias("Unreached")]] void KeyDelete() asm("pthread_key_delete");
[[gnu::alias("Unreached")]] void RwlockRdlock() asm("pthread_rwlock_rdlock");
[[gnu::alias("Unreached")]] void RwlockUnlock() asm("pthread_rwlock_unlock");
[[gnu::alias("Unreached")]] void RwlockWrlock() asm("pthread_rwlock_wrlock");
[[gnu::alias("Unreached")]] void Setspecific() asm("pthread_setspecific");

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
