// Signals, as bsd/dev/ppc/unix_signal.c delivers them and takes them back.
#include <pthread.h>

#include <cerrno>
#include <cstdio>
#include <utility>

#include "tests/macosx/loader/loader.h"

namespace loader {
namespace {

constexpr int kSignalCount = 32;
constexpr int kDarwinBusError = 10;
constexpr int kDarwinSegmentFault = 11;
constexpr std::pair<int, int> kDarwinAndLinuxSignals[] = {
    {1, SIGHUP},   {2, SIGINT},   {3, SIGQUIT},  {6, SIGABRT},  {10, SIGBUS},  {11, SIGSEGV},
    {13, SIGPIPE}, {15, SIGTERM}, {18, SIGTSTP}, {19, SIGCONT}, {25, SIGXFSZ}, {28, SIGWINCH}};

constexpr Word kDefault = 0;
constexpr Word kIgnore = 1;

struct Action {
  Word handler;
  Word trampoline;
  uint32_t mask;
  uint32_t flags;
};
Action actions[kSignalCount];

// What sigreturn must name, and what it then restores.
struct Delivery {
  Word context;
  Word style;
  mcontext_t registers;
  sigset_t blocked_signals;
};
thread_local Delivery delivery;

thread_local volatile sig_atomic_t is_waiting = 0;
thread_local sigset_t deferred_signals;  // Those that ended a wait inside the loader.

uint32_t Bit(int darwin_signal) { return 1U << (darwin_signal - 1); }

int DarwinSignal(int signal, const siginfo_t& info) {
  // To Darwin, only an address with no mapping is a segmentation fault, and page zero is mapped.
  if (signal == SIGSEGV && info.si_code > 0) {
    const bool mapped =
        info.si_code == SEGV_ACCERR || IsInPageZero(reinterpret_cast<Word>(info.si_addr));
    return mapped ? kDarwinBusError : kDarwinSegmentFault;
  }
  for (const auto& [darwin, ours] : kDarwinAndLinuxSignals) {
    if (ours == signal) return darwin;
  }
  Refuse("unexpected signal %d", signal);
}

void Die(int darwin_signal, Word address, Registers r) {
  fprintf(stderr, "loader: signal %d at %#zx, for address %#zx\n", darwin_signal, r.pc(), address);
  signal(LinuxSignal(darwin_signal), SIG_DFL);
  raise(LinuxSignal(darwin_signal));
}

void Deliver(int signal, Word address, Registers r) {
  const Action& action = actions[signal];
  if (action.handler == kDefault) return Die(signal, address, r);
  if (delivery.context != 0) Refuse("signal %d came inside a handler", signal);

  // Below the red zone go the registers, the ucontext, the siginfo and a caller's frame.
  constexpr Word kRedZone = kIs64Bit ? 320 : 224;
  constexpr Word kAlignment = kIs64Bit ? 32 : 16;
  const Word top = (r[1] - kRedZone) / kAlignment * kAlignment;
  const Word context = top - 1176 - 56;
  const Word info = context - 104;
  const Word stack = (info - 112) / kAlignment * kAlignment;
  for (Word at = stack; at < top; at += sizeof(Word)) Poke(at, kPoison);
  Poke<int32_t>(info, signal);
  Poke(info + 24, address);

  // UC_TRAD or, on a G5 whatever the program's width, UC_TRAD64; five more with vector registers.
  const Word style = (machine.is_g5 ? 20 : 1) + (machine.has_altivec ? 5 : 0);
  delivery = {context, style, r.all(), r.blocked_signals()};
  for (const auto& [darwin, ours] : kDarwinAndLinuxSignals) {
    if (((action.mask | Bit(signal)) & Bit(darwin)) != 0) sigaddset(&r.blocked_signals(), ours);
  }
  r[1] = stack;
  r[3] = action.handler;
  r[4] = style;
  r[5] = signal;
  r[6] = info;
  r[7] = context;
  r.pc() = action.trampoline;
}

}  // namespace

int LinuxSignal(Word darwin_signal) {
  for (const auto& [darwin, ours] : kDarwinAndLinuxSignals) {
    if (static_cast<Word>(darwin) == darwin_signal) return ours;
  }
  Refuse("signal %zu is not served", darwin_signal);
}

Outcome SetAction(Registers r) {
  const int ours = LinuxSignal(r[3]);
  if (r[5] != 0) {
    // A signal may have been ignored since before the program started.
    struct sigaction inherited {};
    sigaction(ours, nullptr, &inherited);
    Poke(r[5], inherited.sa_handler == SIG_IGN ? kIgnore : actions[r[3]].handler);
    Poke<uint64_t>(r[5] + sizeof(Word), kPoison);
  }
  if (r[4] == 0) return {};
  const auto action = Peek<Action>(r[4]);
  if (action.flags != 0) Refuse("sigaction's flags are not served");
  actions[r[3]] = action;
  if (action.handler > kIgnore || ours == SIGBUS || ours == SIGSEGV) {
    Intercept(ours);
  } else {
    signal(ours, action.handler == kIgnore ? SIG_IGN : SIG_DFL);
  }
  return {};
}

Outcome SetThreadMask(Registers r) {
  enum How : Word { kBlock = 1, kUnblock, kSet };
  if (r[3] < kBlock || r[3] > kSet) return {EINVAL};
  const auto given = Peek<uint32_t>(r[4]);
  uint32_t before = 0;
  for (const auto& [darwin, ours] : kDarwinAndLinuxSignals) {
    const uint32_t bit = Bit(darwin);
    if (sigismember(&r.blocked_signals(), ours) == 1) before |= bit;
    if (r[3] != kSet && (given & bit) == 0) continue;
    const bool blocked = r[3] != kUnblock && (given & bit) != 0;
    (blocked ? sigaddset : sigdelset)(&r.blocked_signals(), ours);
  }
  if (r[5] != 0) Poke(r[5], before);
  return {};
}

void ReturnFromSignal(Registers r) {
  if (delivery.context == 0 || r[3] != delivery.context || r[4] != delivery.style) {
    Refuse("sigreturn was not given the context and style that the trampoline was");
  }
  r.all() = delivery.registers;
  r.blocked_signals() = delivery.blocked_signals;
  delivery.context = 0;
}

void OnSignal(int linux_signal, const siginfo_t& info, Registers r) {
  if (is_waiting != 0) {
    sigaddset(&deferred_signals, linux_signal);
  } else {
    Deliver(DarwinSignal(linux_signal, info), reinterpret_cast<Word>(info.si_addr), r);
  }
}

// They are blocked here, so they arrive when the program resumes.
void RaiseDeferredSignals() {
  for (const auto& [darwin, ours] : kDarwinAndLinuxSignals) {
    if (sigismember(&deferred_signals, ours) == 1) raise(ours);
  }
  sigemptyset(&deferred_signals);
}

int Wait(pollfd* files, size_t count, const timespec* timeout, Registers r) {
  is_waiting = 1;
  const int ready = ppoll(files, count, timeout, &r.blocked_signals());
  is_waiting = 0;
  return ready;
}

Interruptible::Interruptible(Registers r) : before_() {
  is_waiting = 1;
  pthread_sigmask(SIG_SETMASK, &r.blocked_signals(), &before_);
}

Interruptible::~Interruptible() {
  pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  is_waiting = 0;
}

}  // namespace loader
