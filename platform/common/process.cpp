#include <array>

#include "platform/common/system.h"

namespace ullm::platform {
namespace {

std::string_view lost_mapping_message;
std::array<std::atomic<const std::string*>, 8> temporary_files;  // More than we write at once.

void CleanUp() {
  for (const auto& entry : temporary_files) {
    if (const std::string* path = entry) Remove(*path);
  }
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
