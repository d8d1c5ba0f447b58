// Signal handlers, and the terminal that they restore.
#include <algorithm>
#include <array>
#include <atomic>

#include "platform/common/posix.h"

namespace ullm::platform {
namespace {

// Whole words, for which a G3 has atomic instructions.
std::atomic<int> wants_raw{0};
std::atomic<int> is_raw{0};
std::atomic<int> resized{0};
std::atomic<int> resumed{0};

termios saved_mode;

// Handlers write to this pipe, so that a signal that comes just before a wait still ends it.
std::array<Handle, 2> wake_pipe = {-1, -1};

void WriteFromHandler(Handle file, std::string_view text) {
  [[maybe_unused]] const ssize_t written = write(file, text.data(), text.size());
}

void Wake() { WriteFromHandler(wake_pipe[1], "!"); }

void OpenWakePipe() {
  if (wake_pipe[1] >= 0) return;
  Check(pipe(wake_pipe.data()));
  Check(fcntl(wake_pipe[1], F_SETFL, O_NONBLOCK));
}

// Other signals are blocked while the handler runs, and a system call that it interrupts is not
// restarted. It is given the signal, and the address of a fault.
template <void (*kHandler)(int signal, uintptr_t address)>
void SetHandler(int signal) {
  struct sigaction action {};
  action.sa_sigaction = [](int number, siginfo_t* info, void* /*context*/) {
    const int saved_errno = errno;
    kHandler(number, reinterpret_cast<uintptr_t>(info->si_addr));
    errno = saved_errno;
  };
  action.sa_flags = SA_SIGINFO;
  sigfillset(&action.sa_mask);
  sigaction(signal, &action, nullptr);
}

void SetAction(int signal, decltype(SIG_DFL) default_or_ignore) {
  struct sigaction action {};
  action.sa_handler = default_or_ignore;
  sigaction(signal, &action, nullptr);
}

bool HasDefaultAction(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL;
}

// Returns only if the default action does not end the process.
void RaiseDefault(int signal) {
  SetAction(signal, SIG_DFL);
  sigset_t only{};
  sigaddset(&only, signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
}

bool IsInBackground() {
  pid_t foreground = 0;
  ioctl(kStandardInput, TIOCGPGRP, &foreground);
  return foreground > 0 && foreground != getpgrp();
}

// In the background the terminal belongs to the shell, and so do its modes.
void Enter() {
  if (wants_raw == 0) return;
  if (IsInBackground()) {
    is_raw = 0;
    return;
  }
  if (is_raw == 0) tcgetattr(kStandardInput, &saved_mode);
  is_raw = 1;
  termios raw = saved_mode;
  raw.c_iflag &= ~(ICRNL | INLCR | IGNCR | ISTRIP | IXON);
  raw.c_lflag &= ~(ECHO | ICANON | IEXTEN);
  raw.c_cc[VMIN] = 1;
  raw.c_cc[VTIME] = 0;
  raw.c_cc[VINTR] = _POSIX_VDISABLE;
  tcsetattr(kStandardInput, TCSANOW, &raw);
  WriteFromHandler(kStandardError, "\33[?2004h");  // Bracketed paste.
  resumed = 1;
}

void Leave() {
  if (is_raw.exchange(0) == 0 || IsInBackground()) return;
  WriteFromHandler(kStandardError, "\33[?2004l");
  tcsetattr(kStandardInput, TCSANOW, &saved_mode);
}

void OnContinue(int /*signal*/, uintptr_t /*address*/) {
  Enter();
  Wake();
}

void OnStop(int signal, uintptr_t address) {
  Leave();
  RaiseDefault(signal);
  SetHandler<OnStop>(signal);
  // Without job control the process did not stop, and no SIGCONT will come.
  OnContinue(signal, address);
}

void OnResize(int /*signal*/, uintptr_t /*address*/) {
  resized = 1;
  Wake();
}

std::string_view lost_mapping_message;
std::array<std::atomic<const std::string*>, 8> temporary_files;  // More than we write at once.

void CleanUp() {
  for (const auto& entry : temporary_files) {
    if (const std::string* path = entry) Remove(*path);
  }
  Leave();
}

void CleanUpAndDie(int signal, uintptr_t /*address*/) {
  CleanUp();
  RaiseDefault(signal);
}

// Makes these signals clean up before they end the process, unless they are ignored or handled.
void CleanUpOn(std::initializer_list<int> signals) {
  for (const int signal : signals) {
    if (HasDefaultAction(signal)) SetHandler<CleanUpAndDie>(signal);
  }
}

[[noreturn]] void CleanUpAndExit(std::string_view message, int status) {
  CleanUp();
  WriteFromHandler(kStandardError, message);
  _exit(status);
}

void OnInterrupt(int /*signal*/, uintptr_t /*address*/) {
  interrupted = 1;
  Wake();
}

void ExitQuietly(int /*signal*/, uintptr_t /*address*/) { CleanUpAndExit("\n", 0); }

void OnBusError(int signal, uintptr_t address) {
  // On Darwin a null pointer, or a write to the program's code, is a bus error too.
  const auto own_data = reinterpret_cast<uintptr_t>(&lost_mapping_message);
  if (kIsDarwin && address < own_data) return CleanUpAndDie(signal, address);
  // Several threads may fault at once. The first reports; the others fault again until it exits.
  static std::atomic<int> is_reported{0};
  if (is_reported.exchange(1) == 0) CleanUpAndExit(lost_mapping_message, 1);
}

}  // namespace

bool IsTerminal(Handle file) {
  termios mode{};
  return tcgetattr(file, &mode) == 0;
}

WindowSize TerminalSize(Handle terminal) {
  winsize size{};
  ioctl(terminal, TIOCGWINSZ, &size);
  return {size.ws_row, size.ws_col};
}

size_t CanonicalLineLimit() {
  if (!kIsDarwin) return 4096;  // Linux defines MAX_CANON as 255, but does not use it.
  return SystemName().starts_with("Darwin 8.") ? 255 : 1024;
}

RawMode::RawMode() {
  OpenWakePipe();
  CleanUpOn({SIGABRT, SIGBUS, SIGSEGV});
  if (HasDefaultAction(SIGTSTP)) SetHandler<OnStop>(SIGTSTP);
  SetHandler<OnContinue>(SIGCONT);
  SetHandler<OnResize>(SIGWINCH);
  wants_raw = 1;
  Enter();
  resized = 0;
  resumed = 0;
}

RawMode::~RawMode() {
  wants_raw = 0;
  Leave();
}

TerminalEvent WaitForInput(double seconds) {
  OpenWakePipe();
  const double deadline = MonotonicSeconds() + seconds;
  while (true) {
    // A shell sends no signal when it brings a running job to the foreground, so this looks.
    constexpr double kSecondsBetweenLooks = 0.05;
    if (is_raw == 0) Enter();
    const bool is_behind = wants_raw != 0 && is_raw == 0;
    if (interrupted != 0) return TerminalEvent::kInterrupted;
    if (is_raw != 0 && resumed.exchange(0) != 0) return TerminalEvent::kResumed;
    if (is_raw != 0 && resized.exchange(0) != 0) return TerminalEvent::kResized;

    std::array<PollEntry, 2> entries = {{{kStandardInput, !is_behind}, {wake_pipe[0], true}}};
    const double left = seconds < 0 ? -1 : std::max(0.0, deadline - MonotonicSeconds());
    Poll(entries, is_behind && left != 0 ? kSecondsBetweenLooks : left);
    if (entries[1].readable) {
      std::array<std::byte, 64> discarded{};
      Read(wake_pipe[0], discarded);
    } else if (entries[0].readable) {
      return TerminalEvent::kInput;
    } else if (left == 0) {
      return TerminalEvent::kTimeout;
    }
  }
}

void RandomBytes(std::span<std::byte> into) {
  static const Handle source = OpenForReading("/dev/urandom");
  while (!into.empty()) {
    const size_t count = Read(source, into);
    if (count == 0) throw SystemError("/dev/urandom is empty");
    into = into.subspan(count);
  }
}

std::optional<std::string> StateFolder() {
  // The XDG specification says to ignore a relative path.
  auto chosen = Environment("XDG_STATE_HOME");
  if (chosen && chosen->starts_with('/')) return chosen;
  const std::string home = Environment("HOME").value_or("");
  if (home.empty()) return std::nullopt;
  return home + (kIsDarwin ? "/Library/Application Support" : "/.local/state");
}

RemoveOnSignal::RemoveOnSignal(const std::string& path) {
  for (auto& entry : temporary_files) {
    const std::string* empty = nullptr;
    if (entry_ == nullptr && entry.compare_exchange_strong(empty, &path)) entry_ = &entry;
  }
}

RemoveOnSignal::~RemoveOnSignal() {
  if (entry_ != nullptr) *entry_ = nullptr;
}

void CleanUpOnSignals() {
  CleanUpOn({SIGHUP, SIGINT, SIGQUIT, SIGTERM});
  SetAction(SIGPIPE, SIG_IGN);
  SetAction(SIGXFSZ, SIG_IGN);
}

void CatchInterrupts() { SetHandler<OnInterrupt>(SIGINT); }

bool TakeInterrupt() { return interrupted.exchange(0) != 0; }

void ExitOnInterrupt() { SetHandler<ExitQuietly>(SIGINT); }

void ExitOnLostMapping(std::string_view message) {
  lost_mapping_message = message;
  SetHandler<OnBusError>(SIGBUS);
}

}  // namespace ullm::platform
