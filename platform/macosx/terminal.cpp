// Signals and the terminal.

#include <algorithm>
#include <array>

#include "platform/common/system.h"
#include "platform/macosx/kernel.h"
#include "platform/macosx/runtime/runtime.h"

namespace ullm::platform {
namespace {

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
  Panic({"cannot return from a signal"});
}

constexpr Word kDefaultAction = 0;
constexpr Word kIgnore = 1;

void SetAction(Signal signal, Word handler) {
  const struct {
    Word handler;
    Word trampoline;
    uint32_t mask;
    uint32_t flags;
  } action = {handler, FirstInstruction(Trampoline), UINT32_MAX, 0};
  Call(Bsd::kSigAction, Number(signal), &action);
}

struct Termios {
  Word input_flags;
  Word output_flags;
  Word control_flags;
  Word local_flags;
  std::array<uint8_t, 20> characters;
  std::array<Word, 2> speeds;
};
static_assert(sizeof(Termios) == (kIs64Bit ? 72 : 44));

// A request holds the size of its argument.
constexpr Word kGetAttributes = 0x40007413 | sizeof(Termios) << 16;
constexpr Word kSetAttributesNow = 0x80007414 | sizeof(Termios) << 16;
constexpr Word kGetWindowSize = 0x40087468;
constexpr Word kGetForegroundGroup = 0x40047477;

Termios saved_mode;

}  // namespace

void SetHandler(Signal signal, SignalHandler handler) {
  SetAction(signal, handler != nullptr ? ToWord(handler) : kIgnore);
}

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
  Call(Bsd::kThreadSigMask, MaskChange::kUnblock, &only);
  Call(Bsd::kKill, ProcessId(), Number(signal));
}

// On Darwin a null pointer, or a write to the program's code, is a bus error too.
bool MayBeMappedFile(uintptr_t address) { return address >= ToWord(image_end); }

bool IsTerminal(Handle file) {
  Termios settings{};
  return Call(Bsd::kIoctl, file, kGetAttributes, &settings).error == 0;
}

WindowSize TerminalSize(Handle terminal) {
  std::array<uint16_t, 4> rows_columns_and_pixels{};
  Call(Bsd::kIoctl, terminal, kGetWindowSize, rows_columns_and_pixels.data());
  return {rows_columns_and_pixels[0], rows_columns_and_pixels[1]};
}

size_t CanonicalLineLimit() { return SystemName().starts_with("Darwin 8.") ? 255 : 1024; }

bool IsInBackground() {
  int foreground = 0;
  Call(Bsd::kIoctl, kStandardInput, kGetForegroundGroup, &foreground);
  return foreground > 0 && ToWord(foreground) != Call(Bsd::kGetPgrp).value;
}

void SaveTerminalMode() { Call(Bsd::kIoctl, kStandardInput, kGetAttributes, &saved_mode); }

void SetTerminalMode(bool raw) {
  constexpr Word kTranslations = 0x3e0;  // ISTRIP, INLCR, IGNCR, ICRNL and IXON.
  constexpr Word kLineEditing = 0x508;   // ECHO, ICANON and IEXTEN.
  constexpr size_t kInterruptKey = 8;
  constexpr size_t kMinimumBytes = 16;
  constexpr size_t kTimeout = 17;
  constexpr uint8_t kNoKey = 0xff;

  Termios settings = saved_mode;
  if (raw) {
    settings.input_flags &= ~kTranslations;
    settings.local_flags &= ~kLineEditing;
    settings.characters[kMinimumBytes] = 1;
    settings.characters[kTimeout] = 0;
    settings.characters[kInterruptKey] = kNoKey;
  }
  Call(Bsd::kIoctl, kStandardInput, kSetAttributesNow, &settings);
}

Pipe CreatePipe() {
  const Result ends = Call(Bsd::kPipe);
  const Pipe pipe = {static_cast<Handle>(Check(ends)), static_cast<Handle>(ends.second_value)};
  Check(SetNonBlocking(pipe.writer));
  return pipe;
}

}  // namespace ullm::platform
