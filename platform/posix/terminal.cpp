#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "platform/interrupt.h"
#include "platform/platform.h"

namespace ullm::platform {
namespace {

std::string_view lost_mapping_message;

// Without SA_RESTART, so that Ctrl-C ends a wait for input.
void SetHandler(int number, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  sigaction(number, &action, nullptr);
}

[[noreturn]] void SayAndExit(std::string_view text, int status) {
  [[maybe_unused]] const ssize_t written = write(kStandardError, text.data(), text.size());
  _exit(status);
}

void OnLostMapping(int /*number*/) {
  // Every thread faults at about the same time; the first one speaks for them all.
  static std::atomic_flag reported;
  while (reported.test_and_set()) pause();
  SayAndExit(lost_mapping_message, 1);
}

}  // namespace

bool IsTerminal(Handle file) { return isatty(file) != 0; }

int TerminalColumns(Handle file) {
  winsize size{};
  return ioctl(file, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void CatchInterrupts() {
  SetHandler(SIGINT, [](int /*number*/) { interrupted = 1; });
}

bool TakeInterrupt() { return interrupted.exchange(0) != 0; }

void ExitOnInterrupt() {
  SetHandler(SIGINT, [](int /*number*/) { SayAndExit("\n", 0); });
}

void ReportWriteFailures() {
  SetHandler(SIGPIPE, SIG_IGN);
  SetHandler(SIGXFSZ, SIG_IGN);
}

void ExitOnLostMapping(std::string_view message) {
  lost_mapping_message = message;
  SetHandler(SIGBUS, OnLostMapping);
}

}  // namespace ullm::platform
