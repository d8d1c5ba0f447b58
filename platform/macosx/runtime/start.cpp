// Start-up before main(), thread-local storage, and the exit.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <span>

#include "platform/macosx/darwin.h"
#include "platform/macosx/kernel.h"

// C++ forbids calling main by its name.
int ProgramMain(int argc, char** argv) asm("main");

namespace ullm::platform {
namespace {

// libm reads its stack canary from just below the variables.
constexpr size_t kControlBlockSize = kPageSize;
constexpr size_t kThreadPointerBias = 0x7000;

// What the stack holds at entry. In 64 bits too, the count is an int at the very start.
struct EntryStack {
  int argc;
  char* argv[1];
};

struct Destructor {
  void (*function)(void*);
  void* object;
  const Destructor* earlier;
};

const Destructor* latest_destructor = nullptr;

void SetThreadPointer(std::byte* pointer) {
  asm volatile("mr %0, %1" : : "n"(kIs64Bit ? 13 : 2), "r"(pointer) : "memory");
}

// The 64-bit libm chooses functions such as floor() by CPU. With no features set, it takes the
// G5's.
void ChooseIfuncs() {
  constexpr Word kWantsDescriptor = 247;  // R_PPC64_JMP_IREL.
  constexpr size_t kDescriptorWords = 3;
  for (const Ifunc& ifunc : std::span(image_ifuncs, image_ifuncs_end)) {
    if (ifunc.kind == kWantsDescriptor) {
      std::copy_n(ifunc.choose(), kDescriptorWords, ifunc.slot);
    } else {
      *ifunc.slot = ToWord(ifunc.choose());
    }
  }
}

// Out of line, so that no use of the thread pointer can move ahead of its setting.
[[gnu::noinline]] int RunProgram(int argc, char** argv) {
  ChooseIfuncs();
  for (const Constructor construct : std::span(image_constructors, image_constructors_end)) {
    construct();
  }
  const int status = ProgramMain(argc, argv);
  while (const Destructor* destructor = latest_destructor) {
    latest_destructor = destructor->earlier;
    destructor->function(destructor->object);
  }
  return status;
}

}  // namespace

size_t ThreadStorageSize() {
  return kControlBlockSize + RoundUp(ToWord(image_tls_end) - ToWord(image_tls), kPageSize);
}

std::byte* PrepareThreadStorage(std::byte* pages) {
  std::byte* variables = pages + kControlBlockSize;
  std::memcpy(variables, image_tls, ToWord(image_tls_zeros) - ToWord(image_tls));
  return variables + kThreadPointerBias;
}

extern "C" {

// libm's copy of the CPU's optional features. With none, it keeps to what a G3 has.
uint64_t _dl_hwcap = 0;
uint64_t _dl_hwcap2 = 0;

void* __dso_handle = nullptr;

int __cxa_atexit(void (*function)(void*), void* object, void* /*library*/) noexcept {
  auto* destructor = new (std::nothrow) Destructor{function, object, nullptr};
  if (destructor == nullptr) return -1;
  destructor->earlier = __atomic_exchange_n(&latest_destructor, destructor, __ATOMIC_ACQ_REL);
  return 0;
}

[[noreturn]] void StartProgram(EntryStack* stack) {
  char** argv = stack->argv;
  environment = argv + stack->argc + 1;
  auto* storage = static_cast<std::byte*>(__builtin_alloca(ThreadStorageSize()));
  std::memset(storage, 0, ThreadStorageSize());
  SetThreadPointer(PrepareThreadStorage(storage));
  _exit(RunProgram(stack->argc, argv));
}

}  // extern "C"

}  // namespace ullm::platform
