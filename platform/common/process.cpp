// What every system shares of a process: its signal handlers, and the terminal that they restore.
#include <algorithm>
#include <array>
#include <atomic>

#include "platform/common/system.h"
#include "platform/sockets.h"

namespace ullm::platform {
namespace {

// Whole words, for which a G3 has atomic instructions.
std::atomic<int> wants_raw{0};
std::atomic<int> is_raw{0};
std::atomic<int> resized{0};
std::atomic<int> resumed{0};

// Handlers write to this pipe, so that a signal that comes just before a wait still ends it.
Pipe wake_pipe = {-1, -1};

void Wake() { WriteFromHandler(wake_pipe.writer, "!"); }

void OpenWakePipe() {
  if (wake_pipe.writer < 0) wake_pipe = CreatePipe();
}

// In the background the terminal belongs to the shell, and so do its modes.
void Enter() {
  if (wants_raw == 0) return;
  if (IsInBackground()) {
    is_raw = 0;
    return;
  }
  if (is_raw == 0) SaveTerminalMode();
  is_raw = 1;
  SetTerminalMode(true);
  WriteFromHandler(kStandardError, "\33[?2004h");  // Bracketed paste.
  resumed = 1;
}

void Leave() {
  if (is_raw.exchange(0) == 0 || IsInBackground()) return;
  WriteFromHandler(kStandardError, "\33[?2004l");
  SetTerminalMode(false);
}

void OnContinue(Signal /*signal*/, uintptr_t /*address*/) {
  Enter();
  Wake();
}

void OnStop(Signal signal, uintptr_t address) {
  Leave();
  RaiseDefault(signal);
  SetHandler(signal, OnStop);
  // Without job control the process did not stop, and no SIGCONT will come.
  OnContinue(signal, address);
}

void OnResize(Signal /*signal*/, uintptr_t /*address*/) {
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

void CleanUpAndDie(Signal signal, uintptr_t /*address*/) {
  CleanUp();
  RaiseDefault(signal);
}

// Makes these signals clean up before they end the process, unless they are ignored or handled.
void CleanUpOn(std::initializer_list<Signal> signals) {
  for (const Signal signal : signals) {
    if (HasDefaultAction(signal)) SetHandler(signal, CleanUpAndDie);
  }
}

[[noreturn]] void CleanUpAndExit(std::string_view message, int status) {
  CleanUp();
  WriteFromHandler(kStandardError, message);
  ExitAtOnce(status);
}

void OnBusError(Signal signal, uintptr_t address) {
  if (!MayBeMappedFile(address)) return CleanUpAndDie(signal, address);
  // Several threads may fault at once. The first reports; the others fault again until it exits.
  static std::atomic<int> is_reported{0};
  if (is_reported.exchange(1) == 0) CleanUpAndExit(lost_mapping_message, 1);
}

}  // namespace

RawMode::RawMode() {
  OpenWakePipe();
  CleanUpOn({Signal::kAbort, Signal::kBusError, Signal::kSegmentationFault});
  if (HasDefaultAction(Signal::kStop)) SetHandler(Signal::kStop, OnStop);
  SetHandler(Signal::kContinue, OnContinue);
  SetHandler(Signal::kResize, OnResize);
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

    std::array<PollEntry, 2> entries = {{{kStandardInput, !is_behind}, {wake_pipe.reader, true}}};
    const double left = seconds < 0 ? -1 : std::max(0.0, deadline - MonotonicSeconds());
    Poll(entries, is_behind && left != 0 ? kSecondsBetweenLooks : left);
    if (entries[1].readable) {
      std::array<std::byte, 64> discarded{};
      Read(wake_pipe.reader, discarded);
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
  const bool is_mac = SystemName().starts_with("Darwin");
  return home + (is_mac ? "/Library/Application Support" : "/.local/state");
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
  CleanUpOn({Signal::kHangUp, Signal::kInterrupt, Signal::kQuit, Signal::kTerminate});
  SetHandler(Signal::kBrokenPipe, nullptr);
  SetHandler(Signal::kFileTooLarge, nullptr);
}

void CatchInterrupts() {
  SetHandler(Signal::kInterrupt, [](Signal, uintptr_t) {
    interrupted = 1;
    Wake();
  });
}

bool TakeInterrupt() { return interrupted.exchange(0) != 0; }

void ExitOnInterrupt() {
  SetHandler(Signal::kInterrupt, [](Signal, uintptr_t) { CleanUpAndExit("\n", 0); });
}

void ExitOnLostMapping(std::string_view message) {
  lost_mapping_message = message;
  SetHandler(Signal::kBusError, OnBusError);
}

}  // namespace ullm::platform
