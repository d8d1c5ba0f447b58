#include "platform/common/signals.h"

#include "platform/temporary_files.h"

namespace ullm::platform {
namespace {

std::string_view lost_mapping_message;

void CleanUp() {
  RemoveOnSignal::RemoveAll();
  if (const auto restore = restore_terminal.load()) restore();
}

void CleanUpAndDie(Signal signal, uintptr_t /*address*/) {
  CleanUp();
  RaiseDefault(signal);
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

void CleanUpOn(std::initializer_list<Signal> signals) {
  for (const Signal signal : signals) {
    if (HasDefaultAction(signal)) SetHandler(signal, CleanUpAndDie);
  }
}

void CleanUpOnSignals() {
  CleanUpOn({Signal::kHangUp, Signal::kInterrupt, Signal::kQuit, Signal::kTerminate});
}

void CatchInterrupts() {
  SetHandler(Signal::kInterrupt, [](Signal, uintptr_t) {
    interrupted = 1;
    if (const auto wake = wake_waiter.load()) wake();
  });
}

bool TakeInterrupt() { return interrupted.exchange(0) != 0; }

void ExitOnInterrupt() {
  SetHandler(Signal::kInterrupt, [](Signal, uintptr_t) { CleanUpAndExit("\n", 0); });
}

void ReportWriteFailures() {
  Ignore(Signal::kBrokenPipe);
  Ignore(Signal::kFileTooLarge);
}

void ExitOnLostMapping(std::string_view message) {
  lost_mapping_message = message;
  SetHandler(Signal::kBusError, OnBusError);
}

}  // namespace ullm::platform
