// Each of the program's threads is one of ours. The program runs until it traps or a signal comes,
// and the loader then works inside a Linux signal handler, on a stack of its own.
#include <pthread.h>

#include <cstdlib>
#include <initializer_list>

#include "tests/macosx/loader/loader.h"

namespace loader {
namespace {

constexpr int kThreadPointer = kIs64Bit ? 13 : 2;
constexpr Word kKernelStackSize = Word{128} << 10;

// Stored at the lowest address of a stack that is aligned to its size, where a handler can find it.
struct Thread {
  Word linux_thread_pointer;
  ThreadState start;
  sigset_t blocked_signals;
  bool is_running;
};

Thread* NewThread(const ThreadState& state, const sigset_t& blocked_signals) {
  auto* thread = static_cast<Thread*>(aligned_alloc(kKernelStackSize, kKernelStackSize));
  if (thread != nullptr) *thread = {0, state, blocked_signals, false};
  return thread;
}

// QEMU keeps every vector register whatever VRSAVE says; xnu does not.
void CheckVrsave(uint32_t vrsave) {
  if (vrsave != 0xffffffff) Refuse("VRSAVE is %#x, so a Mac would lose vector registers", vrsave);
}

void* Launch(void* argument) {
  auto& thread = *static_cast<Thread*>(argument);
  asm volatile("mr %0, %1" : "=r"(thread.linux_thread_pointer) : "n"(kThreadPointer));
  const stack_t stack = {.ss_sp = &thread, .ss_flags = 0, .ss_size = kKernelStackSize};
  sigaltstack(&stack, nullptr);
  if (machine.has_altivec) asm volatile("mtspr 256, %0" : : "r"(thread.start.vrsave));
  asm volatile(".long %0" : : "n"(kSystemCallTrap) : "memory");
  __builtin_unreachable();
}

void EnterProgram(Thread& thread, Registers r) {
  thread.is_running = true;
  for (int number = 0; number < 32; ++number) r[number] = thread.start.r[number];
  r.pc() = thread.start.pc;
  r.lr() = 0;
  r.blocked_signals() = thread.blocked_signals;
}

void ServeSystemCall(Registers r) {
  if (machine.has_altivec) {
    uint32_t vrsave = 0;
    asm volatile("mfspr %0, 256" : "=r"(vrsave));
    CheckVrsave(vrsave);
  }
  constexpr Word kSigreturn = 184;
  if (r[0] == kSigreturn) return ReturnFromSignal(r);

  r.pc() += 4;
  if (static_cast<intptr_t>(r[0]) < 0) {
    ServeMachTrap(r);
  } else {
    ServeBsdCall(r);
  }
  // xnu itself overwrites only r3 and r4, but Apple's stubs promise no more than a function does.
  constexpr Word kVolatileConditions = 0xff000fff;
  for (const int number : {0, 5, 6, 7, 8, 9, 10, 11, 12}) r[number] = kPoison;
  r.ctr() = kPoison;
  r.cr() ^= kVolatileConditions;
  RaiseDeferredSignals();
}

[[gnu::noinline]] void Dispatch(Thread& thread, int signal, const siginfo_t& info, Registers r) {
  if (signal != SIGILL) return OnSignal(signal, info, r);
  if (!thread.is_running) return EnterProgram(thread, r);
  const auto instruction = Peek<uint32_t>(r.pc());
  if (instruction != kSystemCallTrap) {
    Refuse("illegal instruction %#x at %#zx", instruction, r.pc());
  }
  ServeSystemCall(r);
}

// The program has its own use for the register through which glibc finds errno.
void EnterKernel(int signal, siginfo_t* info, void* context) {
  const auto frame = reinterpret_cast<Word>(__builtin_frame_address(0));
  auto& thread = *reinterpret_cast<Thread*>(frame / kKernelStackSize * kKernelStackSize);
  asm volatile("mr %0, %1" : : "n"(kThreadPointer), "r"(thread.linux_thread_pointer) : "memory");
  Dispatch(thread, signal, *info, Registers(*static_cast<ucontext_t*>(context)));
}

}  // namespace

void Intercept(int linux_signal) {
  struct sigaction action {};
  action.sa_sigaction = EnterKernel;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigfillset(&action.sa_mask);
  sigaction(linux_signal, &action, nullptr);
}

ThreadState ReadThreadState(Word address, size_t size) {
  constexpr uint32_t kFlavor = kIs64Bit ? 5 : 1;
  constexpr uint32_t kCount = kIs64Bit ? 76 : 40;
  if (size != (2 + kCount) * 4 || Peek<uint32_t>(address) != kFlavor ||
      Peek<uint32_t>(address + 4) != kCount) {
    Refuse("a thread's state has the wrong flavor or size");
  }
  ThreadState state{};
  state.pc = Peek<Word>(address + 8);
  memcpy(state.r, reinterpret_cast<void*>(address + 8 + 2 * sizeof(Word)), sizeof state.r);
  state.vrsave = Peek<uint32_t>(address + size - 4);
  CheckVrsave(state.vrsave);
  return state;
}

void RunMainThread(const ThreadState& state) {
  for (const int fault : {SIGILL, SIGSEGV, SIGBUS}) Intercept(fault);
  sigset_t blocked_signals;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked_signals);
  Launch(NewThread(state, blocked_signals));
  __builtin_unreachable();
}

bool StartThread(const ThreadState& state, const sigset_t& blocked_signals) {
  static int threads = 1;
  if (state.r[1] % 16 != 0) Refuse("a new thread's stack is not aligned");
  if (__atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED) > machine.max_threads) return false;

  // It must take no signal but its first trap until it has a stack for them.
  sigset_t all_but_traps;
  sigfillset(&all_but_traps);
  sigdelset(&all_but_traps, SIGILL);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kKernelStackSize * 2);
  pthread_attr_setsigmask_np(&attributes, &all_but_traps);
  Thread* thread = NewThread(state, blocked_signals);
  pthread_t handle{};
  const bool started =
      thread != nullptr && pthread_create(&handle, &attributes, Launch, thread) == 0;
  pthread_attr_destroy(&attributes);
  return started;
}

}  // namespace loader
