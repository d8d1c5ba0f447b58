#include <array>
#include <atomic>

#include "platform/interrupt.h"
#include "platform/macosx/kernel/bsd.h"
#include "platform/macosx/kernel/mach.h"
#include "platform/macosx/runtime/image.h"
#include "platform/platform.h"

namespace ullm::platform {
namespace {

using darwin::Bsd;
using darwin::Signal;
using darwin::ToWord;
using darwin::Word;

struct WindowSize {
  uint16_t rows;
  uint16_t columns;
  std::array<uint16_t, 2> pixels;
};

// Only a terminal answers this, and unlike TIOCGETA it is the same in 32 and 64 bits.
std::optional<WindowSize> AskWindowSize(Handle file) {
  constexpr Word kGetWindowSize = 0x40087468;
  WindowSize size{};
  if (Call(Bsd::kIoctl, file, kGetWindowSize, &size).error != 0) return std::nullopt;
  return size;
}

struct SignalInfo {
  std::array<int, 6> number_code_and_sender;
  Word address;
};

using Handler = void (*)(const SignalInfo& info);

// The kernel calls this rather than the handler, on the thread's own stack and with the thread's
// own r2, r13 and VRSAVE. `style` says which registers it saved in `context`: that depends on the
// CPU and on whether vectors were in use, so it must go back unchanged.
void Trampoline(Handler handler, int style, int /*signal*/, const SignalInfo* info, void* context) {
  handler(*info);
  Call(Bsd::kSigReturn, context, style);
  darwin::Panic({"cannot return from a signal"});
}

constexpr Word kDefaultAction = 0;
constexpr Word kIgnore = 1;

// Without SA_RESTART, so that Ctrl-C ends a wait for input.
void SetAction(Signal signal, Word handler) {
  const struct {
    Word handler;
    Word trampoline;
    uint32_t mask;
    uint32_t flags;
  } action = {handler, darwin::FirstInstruction(Trampoline), 0, 0};
  Call(Bsd::kSigAction, signal, &action);
}

[[noreturn]] void SayAndExit(std::string_view text, int status) {
  Call(Bsd::kWrite, kStandardError, text.data(), text.size());
  darwin::Exit(status);
}

void RaiseFlag(const SignalInfo& /*info*/) { interrupted = 1; }

void Leave(const SignalInfo& /*info*/) { SayAndExit("\n", 0); }

std::string_view lost_mapping_message;

void OnBusError(const SignalInfo& info) {
  // On Darwin a null pointer is a bus error too. That one must fault again, and be seen as a crash.
  if (info.address < ToWord(darwin::image_end)) return SetAction(Signal::kBusError, kDefaultAction);

  // Every thread faults at about the same time; the first one speaks for them all.
  static std::atomic<int> faults{0};
  if (faults++ == 0) SayAndExit(lost_mapping_message, 1);
  darwin::Yield();
}

}  // namespace

bool IsTerminal(Handle file) { return AskWindowSize(file).has_value(); }

int TerminalColumns(Handle file) { return AskWindowSize(file).value_or(WindowSize{}).columns; }

void CatchInterrupts() { SetAction(Signal::kInterrupt, ToWord(RaiseFlag)); }

bool TakeInterrupt() { return interrupted.exchange(0) != 0; }

void ExitOnInterrupt() { SetAction(Signal::kInterrupt, ToWord(Leave)); }

void ReportWriteFailures() {
  SetAction(Signal::kBrokenPipe, kIgnore);
  SetAction(Signal::kFileTooLarge, kIgnore);
}

void ExitOnLostMapping(std::string_view message) {
  lost_mapping_message = message;
  SetAction(Signal::kBusError, ToWord(OnBusError));
}

}  // namespace ullm::platform
