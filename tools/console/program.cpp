#include "tools/console/program.h"

#include <algorithm>
#include <new>
#include <vector>

#include "platform/platform.h"
#include "tools/console/console.h"
#include "ullm/base/error.h"

namespace ullm::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongCommandLine = 2;

// The next file opened would take a closed stream's number, and get what was meant for the stream.
// /dev/null, opened read-only, holds the number, and writes to it still fail.
void HoldClosedStreams() {
  for (const platform::Handle stream :
       {platform::kStandardInput, platform::kStandardOutput, platform::kStandardError}) {
    try {
      platform::Status(stream);
    } catch (const platform::SystemError&) {
      platform::OpenForReading("/dev/null");
    }
  }
}

}  // namespace

int RunProgram(int argc, char** argv, void (*body)(Words)) {
  try {
    HoldClosedStreams();
    platform::ReportWriteFailures();
    platform::CleanUpOnSignals();
    body(std::vector<std::string>(argv + std::min(argc, 1), argv + argc));
    return 0;
  } catch (const Error& error) {
    PrintNotice(error.what());
    return error.fault() == Fault::kArgument ? kWrongCommandLine : kFailure;
  } catch (const std::bad_alloc&) {
    PrintNotice("out of memory; close other programs, or use a smaller model or --ctx");
  } catch (const std::exception& error) {
    PrintNotice(error.what());
  }
  return kFailure;
}

void ExitIfFileShrinks(const std::string& path) {
  static std::string message;
  message = Format(
      "ullm: {}: the file shrank or became unreadable while in use; let any copy or download "
      "finish, and try again\n",
      path);
  platform::ExitOnLostMapping(message);
}

}  // namespace ullm::cli
