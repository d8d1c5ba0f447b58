#include "platform/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>

#include "platform/common/terminal.h"
#include "platform/posix/errors.h"

namespace ullm::platform {
namespace {

termios saved_mode;

}  // namespace

bool IsTerminal(Handle file) { return isatty(file) != 0; }

WindowSize TerminalSize(Handle terminal) {
  winsize size{};
  if (ioctl(terminal, TIOCGWINSZ, &size) != 0) return {};
  return {size.ws_row, size.ws_col};
}

size_t CanonicalLineLimit() {
#ifdef __linux__
  return 4096;  // Linux defines MAX_CANON as 255, but does not use it.
#else
  return static_cast<size_t>(fpathconf(kStandardInput, _PC_MAX_CANON));
#endif
}

void SaveTerminalMode() { Check(tcgetattr(kStandardInput, &saved_mode)); }

void SetTerminalMode(TerminalMode mode) {
  termios settings = saved_mode;
  if (mode != TerminalMode::kSaved) {
    settings.c_iflag &= ~tcflag_t{ICRNL | INLCR | IGNCR | ISTRIP | IXON};
    settings.c_lflag &= ~tcflag_t{ECHO | ICANON | IEXTEN};
    settings.c_cc[VMIN] = 1;
    settings.c_cc[VTIME] = 0;
  }
  if (mode == TerminalMode::kRaw) settings.c_cc[VINTR] = _POSIX_VDISABLE;
  tcsetattr(kStandardInput, TCSANOW, &settings);
}

Pipe CreatePipe() {
  std::array<int, 2> ends{};
  Check(pipe(ends.data()));
  Check(fcntl(ends[1], F_SETFL, O_NONBLOCK));
  return {ends[0], ends[1]};
}

}  // namespace ullm::platform
