#include "platform/terminal.h"

#include <array>

#include "platform/common/terminal.h"
#include "platform/macosx/kernel/bsd.h"
#include "platform/macosx/kernel/errors.h"

namespace ullm::platform {
namespace {

using darwin::Bsd;
using darwin::Word;

struct Termios {
  Word input_flags;
  Word output_flags;
  Word control_flags;
  Word local_flags;
  std::array<uint8_t, 20> characters;
  std::array<Word, 2> speeds;
};
static_assert(sizeof(Termios) == (darwin::kIs64Bit ? 72 : 44));

// A request holds the size of its argument.
constexpr Word kGetAttributes = 0x40007413 | sizeof(Termios) << 16;
constexpr Word kSetAttributesNow = 0x80007414 | sizeof(Termios) << 16;
constexpr Word kGetWindowSize = 0x40087468;

Termios saved_mode;

}  // namespace

bool IsTerminal(Handle file) {
  Termios settings{};
  return Call(Bsd::kIoctl, file, kGetAttributes, &settings).error == 0;
}

WindowSize TerminalSize(Handle terminal) {
  std::array<uint16_t, 4> rows_columns_and_pixels{};
  Call(Bsd::kIoctl, terminal, kGetWindowSize, rows_columns_and_pixels.data());
  return {rows_columns_and_pixels[0], rows_columns_and_pixels[1]};
}

size_t CanonicalLineLimit() { return 1024; }

void SaveTerminalMode() { Check(Call(Bsd::kIoctl, kStandardInput, kGetAttributes, &saved_mode)); }

void SetTerminalMode(TerminalMode mode) {
  constexpr Word kTranslations = 0x3e0;  // ISTRIP, INLCR, IGNCR, ICRNL and IXON.
  constexpr Word kLineEditing = 0x508;   // ECHO, ICANON and IEXTEN.
  constexpr size_t kInterruptKey = 8;
  constexpr size_t kMinimumBytes = 16;
  constexpr size_t kTimeout = 17;
  constexpr uint8_t kNoKey = 0xff;

  Termios settings = saved_mode;
  if (mode != TerminalMode::kSaved) {
    settings.input_flags &= ~kTranslations;
    settings.local_flags &= ~kLineEditing;
    settings.characters[kMinimumBytes] = 1;
    settings.characters[kTimeout] = 0;
  }
  if (mode == TerminalMode::kRaw) settings.characters[kInterruptKey] = kNoKey;
  Call(Bsd::kIoctl, kStandardInput, kSetAttributesNow, &settings);
}

Pipe CreatePipe() {
  const darwin::Result ends = Call(Bsd::kPipe);
  const Pipe pipe = {static_cast<Handle>(Check(ends)), static_cast<Handle>(ends.second_value)};
  Check(darwin::SetNonBlocking(pipe.writer));
  return pipe;
}

}  // namespace ullm::platform
