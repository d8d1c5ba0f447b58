#include "platform/terminal.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "platform/common/signals.h"
#include "platform/common/terminal.h"
#include "platform/sockets.h"

namespace ullm::platform {
namespace {

struct ModeSequences {
  Handle output = kStandardError;
  std::string_view on_enter;
  std::string_view on_leave;
};

ModeSequences sequences;
std::atomic<TerminalMode> mode{TerminalMode::kSaved};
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

void Enter() {
  if (mode == TerminalMode::kSaved) return;
  SetTerminalMode(mode);
  WriteFromHandler(sequences.output, sequences.on_enter);
}

void Leave() {
  if (mode == TerminalMode::kSaved) return;
  WriteFromHandler(sequences.output, sequences.on_leave);
  SetTerminalMode(TerminalMode::kSaved);
}

void OnContinue(Signal /*signal*/, uintptr_t /*address*/) {
  Enter();
  resumed = 1;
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

RawMode::RawMode(Handle output, std::string_view on_enter, std::string_view on_leave) {
  SaveTerminalMode();
  OpenWakePipe();
  sequences = {output, on_enter, on_leave};
  restore_terminal = Leave;
  CleanUpOnSignals();
  CleanUpOn({Signal::kAbort, Signal::kBusError, Signal::kSegmentationFault});
  if (HasDefaultAction(Signal::kStop)) SetHandler(Signal::kStop, OnStop);
  SetHandler(Signal::kContinue, OnContinue);
  SetHandler(Signal::kResize, OnResize);
  resized = 0;
  resumed = 0;
  mode = TerminalMode::kRaw;
  Enter();
}

RawMode::~RawMode() {
  Leave();
  mode = TerminalMode::kSaved;
  // A SIGCONT between those two lines has entered raw mode again.
  SetTerminalMode(TerminalMode::kSaved);
}

void RawMode::SetCtrlCInterrupts(bool on) {
  if (mode == TerminalMode::kSaved) return;
  mode = on ? TerminalMode::kRawWithInterrupts : TerminalMode::kRaw;
  SetTerminalMode(mode);
}

TerminalEvent WaitForInput(double seconds) {
  OpenWakePipe();
  const double deadline = MonotonicSeconds() + seconds;
  const bool is_raw = mode != TerminalMode::kSaved;
  while (true) {
    if (interrupted != 0) return TerminalEvent::kInterrupted;
    if (is_raw && resumed.exchange(0) != 0) return TerminalEvent::kResumed;
    if (is_raw && resized.exchange(0) != 0) return TerminalEvent::kResized;

    std::array<PollEntry, 2> entries = {{{kStandardInput, true}, {wake_pipe.reader, true}}};
    const double left = seconds < 0 ? -1 : std::max(0.0, deadline - MonotonicSeconds());
    Poll(entries, left);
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
