// Signals and the terminal.

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "platform/common/system.h"
#include "platform/posix/errors.h"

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

termios saved_mode;

}  // namespace

void SetHandler(Signal signal, SignalHandler handler) {
  if (handler == nullptr) return static_cast<void>(std::signal(Number(signal), SIG_IGN));
  handlers[static_cast<size_t>(signal)] = handler;
  struct sigaction action {};
  action.sa_sigaction = Dispatch;
  action.sa_flags = SA_SIGINFO;
  sigfillset(&action.sa_mask);
  sigaction(Number(signal), &action, nullptr);
}

bool HasDefaultAction(Signal signal) {
  struct sigaction action {};
  return sigaction(Number(signal), nullptr, &action) == 0 && action.sa_handler == SIG_DFL;
}

void RaiseDefault(Signal signal) {
  std::signal(Number(signal), SIG_DFL);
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

bool IsTerminal(Handle file) { return isatty(file) != 0; }

WindowSize TerminalSize(Handle terminal) {
  winsize size{};
  if (ioctl(terminal, TIOCGWINSZ, &size) != 0) return {};
  return {size.ws_row, size.ws_col};
}

size_t CanonicalLineLimit() {
#ifdef __linux__
  return 4096;  // Linux defines MAX_CANON as 255, but does not use it.
#else
  return static_cast<size_t>(fpathconf(kStandardInput, _PC_MAX_CANON));
#endif
}

bool IsInBackground() {
  const pid_t foreground = tcgetpgrp(kStandardInput);
  return foreground > 0 && foreground != getpgrp();
}

void SaveTerminalMode() { tcgetattr(kStandardInput, &saved_mode); }

void SetTerminalMode(bool raw) {
  termios settings = saved_mode;
  if (raw) {
    settings.c_iflag &= ~tcflag_t{ICRNL | INLCR | IGNCR | ISTRIP | IXON};
    settings.c_lflag &= ~tcflag_t{ECHO | ICANON | IEXTEN};
    settings.c_cc[VMIN] = 1;
    settings.c_cc[VTIME] = 0;
    settings.c_cc[VINTR] = _POSIX_VDISABLE;
  }
  tcsetattr(kStandardInput, TCSANOW, &settings);
}

Pipe CreatePipe() {
  std::array<int, 2> ends{};
  Check(pipe(ends.data()));
  Check(fcntl(ends[1], F_SETFL, O_NONBLOCK));
  return {ends[0], ends[1]};
}

}  // namespace ullm::platform
