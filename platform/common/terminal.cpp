#include "platform/terminal.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "platform/common/system.h"
#include "platform/sockets.h"

namespace ullm::platform {
namespace {

std::string_view enter_sequence;
std::string_view leave_sequence;
// Whole words, for which a G3 has atomic instructions.
std::atomic<int> wants_raw{0};
std::atomic<int> is_raw{0};
std::atomic<int> resized{0};
std::atomic<int> resumed{0};

// Handlers write to this pipe, so that a signal that comes just before a wait still ends it.
Pipe wake_pipe = {-1, -1};

void Wake() { WriteFromHandler(wake_pipe.writer, "!"); }

void OpenWakePipe() {
  if (wake_waiter.load() != nullptr) return;
  wake_pipe = CreatePipe();
  wake_waiter = Wake;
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
  WriteFromHandler(kStandardError, enter_sequence);
  resumed = 1;
}

void Leave() {
  if (is_raw.exchange(0) == 0 || IsInBackground()) return;
  WriteFromHandler(kStandardError, leave_sequence);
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

}  // namespace

int TerminalColumns(Handle file) { return TerminalSize(file).columns; }

RawMode::RawMode(std::string_view on_enter, std::string_view on_leave) {
  OpenWakePipe();
  enter_sequence = on_enter;
  leave_sequence = on_leave;
  restore_terminal = Leave;
  CleanUpOnSignals();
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

}  // namespace ullm::platform
