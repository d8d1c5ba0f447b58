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
  kAccept = 30,
  kGetSockName = 32,
  kKill = 37,
  kPipe = 42,
  kSigAction = 46,
  kIoctl = 54,
  kReadLink = 58,
  kMunmap = 73,
  kMprotect = 74,
  kFcntl = 92,
  kSelect = 93,
  kFsync = 95,
  kSocket = 97,
  kBind = 104,
  kSetSockOpt = 105,
  kListen = 106,
  kGetTimeOfDay = 116,
  kFchown = 123,
  kFchmod = 124,
  kRename = 128,
  kFlock = 131,
  kShutdown = 134,
  kMkdir = 136,
  kPread = 153,
  kPwrite = 154,
  kSigReturn = 184,
  kStat = 188,
  kFstat = 189,
  kGetDirEntries = 196,
  kMmap = 197,
  kFtruncate = 201,
  kSysctl = 202,
  kThreadSigMask = 329,
};

enum class MaskChange : int { kBlock = 1, kUnblock = 2, kSet = 3 };

// Arguments that are left out are zero.
template <class... Values>
Result Call(Bsd call, Values... values) {
  return Trap(static_cast<int>(call), {ToWord(values)...});
}

// For a call whose last argument is a file offset. In 32 bits that takes the next two registers.
template <class... Values>
Result CallWithOffset(Bsd call, uint64_t offset, Values... values) {
  if constexpr (kIs64Bit) return Call(call, values..., static_cast<Word>(offset));
  return Call(call, values..., static_cast<Word>(offset >> 32), static_cast<Word>(offset));
}

Result SetNonBlocking(int file);

// Both return null on failure.
std::byte* MapZeros(size_t size);
const std::byte* MapFile(int file, size_t size);

[[noreturn]] void Exit(int status);

// For bugs in the program itself: prints the words, and ends as abort() does.
[[noreturn]] void Panic(std::initializer_list<std::string_view> words);

}  // namespace ullm::darwin

#endif  // PLATFORM_MACOSX_KERNEL_BSD_H_
