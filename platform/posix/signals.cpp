#include "platform/common/signals.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

namespace ullm::platform {
namespace {

// In the order of Signal.
constexpr std::array kNumbers = {SIGHUP,  SIGINT,  SIGQUIT, SIGABRT, SIGBUS,  SIGSEGV,
                                 SIGPIPE, SIGTERM, SIGTSTP, SIGCONT, SIGXFSZ, SIGWINCH};

std::array<std::atomic<SignalHandler>, kNumbers.size()> handlers;

int Number(Signal signal) { return kNumbers[static_cast<size_t>(signal)]; }

void Dispatch(int number, siginfo_t* info, void* /*context*/) {
  const int saved_errno = errno;
  const auto index = static_cast<size_t>(std::ranges::find(kNumbers, number) - kNumbers.begin());
  handlers[index].load()(static_cast<Signal>(index), reinterpret_cast<uintptr_t>(info->si_addr));
  errno = saved_errno;
}

void SetAction(Signal signal, void (*disposition)(int)) {
  struct sigaction action {};
  action.sa_handler = disposition;
  sigaction(Number(signal), &action, nullptr);
}

}  // namespace

void SetHandler(Signal signal, SignalHandler handler) {
  handlers[static_cast<size_t>(signal)] = handler;
  struct sigaction action {};
  action.sa_sigaction = Dispatch;
  action.sa_flags = SA_SIGINFO;
  sigfillset(&action.sa_mask);
  sigaction(Number(signal), &action, nullptr);
}

void Ignore(Signal signal) { SetAction(signal, SIG_IGN); }

bool HasDefaultAction(Signal signal) {
  struct sigaction action {};
  return sigaction(Number(signal), nullptr, &action) == 0 && action.sa_handler == SIG_DFL;
}

void RaiseDefault(Signal signal) {
  SetAction(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, Number(signal));
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(Number(signal));
}

bool MayBeMappedFile(uintptr_t address) {
  constexpr uintptr_t kPageSize = 4096;  // On Darwin a null pointer is a bus error too.
  return address >= kPageSize;
}

void WriteFromHandler(Handle file, std::string_view text) {
  [[maybe_unused]] const ssize_t written = write(file, text.data(), text.size());
}

void ExitAtOnce(int status) { _exit(status); }

}  // namespace ullm::platform
