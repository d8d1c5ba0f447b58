#include "platform/common/signals.h"

#include <algorithm>
#include <array>

#include "platform/macosx/kernel/bsd.h"
#include "platform/macosx/runtime/image.h"

namespace ullm::platform {
namespace {

using darwin::Bsd;
using darwin::ToWord;
using darwin::Word;

// Darwin's numbers, in the order of Signal.
constexpr std::array kNumbers = {1, 2, 3, 6, 10, 11, 13, 15, 18, 19, 25, 28};

int Number(Signal signal) { return kNumbers[static_cast<size_t>(signal)]; }

struct SignalInfo {
  std::array<int, 6> number_code_and_sender;
  Word address;
};

// The kernel calls this rather than the handler, on the thread's own stack and with the thread's
// own r2, r13 and VRSAVE. `style` says which registers it saved in `context`: that depends on the
// CPU and on whether vectors were in use, so it must be passed back unchanged.
void Trampoline(SignalHandler handler, int style, int number, const SignalInfo* info,
                void* context) {
  handler(static_cast<Signal>(std::ranges::find(kNumbers, number) - kNumbers.begin()),
          info->address);
  Call(Bsd::kSigReturn, context, style);
  darwin::Panic({"cannot return from a signal"});
}

constexpr Word kDefaultAction = 0;
constexpr Word kIgnore = 1;

void SetAction(Signal signal, Word handler) {
  const struct {
    Word handler;
    Word trampoline;
    uint32_t mask;
    uint32_t flags;
  } action = {handler, darwin::FirstInstruction(Trampoline), UINT32_MAX, 0};
  Call(Bsd::kSigAction, Number(signal), &action);
}

}  // namespace

void SetHandler(Signal signal, SignalHandler handler) { SetAction(signal, ToWord(handler)); }

void Ignore(Signal signal) { SetAction(signal, kIgnore); }

bool HasDefaultAction(Signal signal) {
  struct {
    Word handler;
    uint32_t mask;
    uint32_t flags;
  } action{};
  Call(Bsd::kSigAction, Number(signal), nullptr, &action);
  return action.handler == kDefaultAction;
}

void RaiseDefault(Signal signal) {
  SetAction(signal, kDefaultAction);
  const uint32_t only = 1U << (Number(signal) - 1);
  Call(Bsd::kThreadSigMask, darwin::MaskChange::kUnblock, &only);
  Call(Bsd::kKill, ProcessId(), Number(signal));
}

// On Darwin a null pointer, or a write to the program's code, is a bus error too.
bool MayBeMappedFile(uintptr_t address) { return address >= ToWord(darwin::image_end); }

void WriteFromHandler(Handle file, std::string_view text) {
  Call(Bsd::kWrite, file, text.data(), text.size());
}

void ExitAtOnce(int status) { darwin::Exit(status); }

}  // namespace ullm::platform
