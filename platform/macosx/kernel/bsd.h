// The BSD half of xnu. Every call here has the same number and meaning in 10.4 and 10.5.
#ifndef PLATFORM_MACOSX_KERNEL_BSD_H_
#define PLATFORM_MACOSX_KERNEL_BSD_H_

#include <cstddef>
#include <initializer_list>
#include <string_view>

#include "platform/macosx/kernel/trap.h"

namespace ullm::darwin {

enum class Bsd : int {
  kExit = 1,
  kRead = 3,
  kWrite = 4,
  kOpen = 5,
  kClose = 6,
  kUnlink = 10,
  kGetPid = 20,
  kKill = 37,
  kSigAction = 46,
  kIoctl = 54,
  kMunmap = 73,
  kMprotect = 74,
  kFsync = 95,
  kGetTimeOfDay = 116,
  kRename = 128,
  kSigReturn = 184,
  kStat = 188,
  kFstat = 189,
  kMmap = 197,
  kSysctl = 202,
  kThreadSigMask = 329,
};

enum class Signal : int {
  kInterrupt = 2,
  kAbort = 6,
  kBusError = 10,
  kBrokenPipe = 13,
  kFileTooLarge = 25,
};

// Arguments that are left out are zero.
template <class... Values>
Result Call(Bsd call, Values... values) {
  return Trap(static_cast<int>(call), {ToWord(values)...});
}

// Both return null on failure.
std::byte* MapZeros(size_t size);
const std::byte* MapFile(int file, size_t size);

[[noreturn]] void Exit(int status);

// For faults of the program itself: prints the words, and ends as abort() does.
[[noreturn]] void Panic(std::initializer_list<std::string_view> words);

}  // namespace ullm::darwin

#endif  // PLATFORM_MACOSX_KERNEL_BSD_H_
