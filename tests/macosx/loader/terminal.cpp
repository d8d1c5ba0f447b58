// The ioctls of bsd/kern/tty.c, with struct termios as bsd/sys/termios.h lays it out.
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "tests/macosx/loader/loader.h"

namespace loader {
namespace {

constexpr size_t kTermiosSize = kIs64Bit ? 72 : 44;
constexpr Word kCharactersOffset = 4 * sizeof(Word);
constexpr uint8_t kDarwinNoKey = 0xff;

struct Flag {
  Word index;  // Of the word that holds it on Darwin.
  Word darwin;
  tcflag_t termios::*field;
  tcflag_t ours;
};

constexpr Flag kFlags[] = {
    {0, 0x20, &termios::c_iflag, ISTRIP},  {0, 0x40, &termios::c_iflag, INLCR},
    {0, 0x80, &termios::c_iflag, IGNCR},   {0, 0x100, &termios::c_iflag, ICRNL},
    {0, 0x200, &termios::c_iflag, IXON},   {1, 0x1, &termios::c_oflag, OPOST},
    {3, 0x8, &termios::c_lflag, ECHO},     {3, 0x80, &termios::c_lflag, ISIG},
    {3, 0x100, &termios::c_lflag, ICANON}, {3, 0x400, &termios::c_lflag, IEXTEN}};

void Export(const termios& settings, Word into) {
  memset(Pointer(into), 0, kTermiosSize);
  for (const Flag& flag : kFlags) {
    const Word at = into + flag.index * sizeof(Word);
    if ((settings.*flag.field & flag.ours) != 0) Poke(at, Peek<Word>(at) | flag.darwin);
  }
  auto* characters = reinterpret_cast<uint8_t*>(into + kCharactersOffset);
  characters[8] = settings.c_cc[VINTR] == _POSIX_VDISABLE ? kDarwinNoKey : settings.c_cc[VINTR];
  characters[16] = settings.c_cc[VMIN];
  characters[17] = settings.c_cc[VTIME];
}

void Import(Word from, termios& settings) {
  for (const Flag& flag : kFlags) {
    settings.*flag.field &= ~flag.ours;
    if ((Peek<Word>(from + flag.index * sizeof(Word)) & flag.darwin) != 0) {
      settings.*flag.field |= flag.ours;
    }
  }
  const auto* characters = reinterpret_cast<const uint8_t*>(from + kCharactersOffset);
  settings.c_cc[VINTR] = characters[8] == kDarwinNoKey ? _POSIX_VDISABLE : characters[8];
  settings.c_cc[VMIN] = characters[16];
  settings.c_cc[VTIME] = characters[17];
}

}  // namespace

Outcome Control(Registers r) {
  constexpr Word kGetWindowSize = 0x40087468;
  constexpr Word kGetForegroundGroup = 0x40047477;
  constexpr Word kGetAttributes = kIs64Bit ? 0x40487413 : 0x402c7413;
  constexpr Word kSetAttributes = kIs64Bit ? 0x80487414 : 0x802c7414;
  const int file = Int(r[3]);
  if (r[4] == kGetWindowSize) return From(ioctl(file, TIOCGWINSZ, Pointer(r[5])));
  if (r[4] == kGetForegroundGroup) return From(ioctl(file, TIOCGPGRP, Pointer(r[5])));
  if (r[4] != kGetAttributes && r[4] != kSetAttributes) Refuse("ioctl %#zx is not served", r[4]);

  termios settings{};
  if (tcgetattr(file, &settings) != 0) return {errno};
  if (r[4] == kGetAttributes) {
    Export(settings, r[5]);
    return {};
  }
  Import(r[5], settings);
  return From(tcsetattr(file, TCSANOW, &settings));
}

}  // namespace loader
