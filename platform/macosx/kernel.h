// Calls into xnu, the kernel of Mac OS X.
#ifndef PLATFORM_MACOSX_KERNEL_H_
#define PLATFORM_MACOSX_KERNEL_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <type_traits>

#include "platform/platform.h"

namespace ullm::platform {

using Word = uintptr_t;
using Arguments = std::array<Word, 7>;  // r3 to r9.

inline constexpr bool kIs64Bit = sizeof(Word) == 8;
inline constexpr size_t kPageSize = 4096;

struct Result {
  Word value;
  Word second_value;  // Only pipe() has one.
  int error;          // Darwin's errno, or 0.
};

// BSD calls have positive numbers, and Mach traps negative ones.
Result Trap(int number, const Arguments& arguments);

template <class T>
Word ToWord(T value) {
  if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    return reinterpret_cast<Word>(value);
  } else {
    static_assert(sizeof(T) <= sizeof(Word), "this argument needs two registers");
    return static_cast<Word>(value);
  }
}

// The kernel jumps to instructions, but a 64-bit function pointer leads to a descriptor of them.
template <class Function>
Word FirstInstruction(Function* function) {
  return kIs64Bit ? *reinterpret_cast<const Word*>(function) : reinterpret_cast<Word>(function);
}

constexpr size_t RoundUp(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// The BSD half. Every call here has the same number and meaning in 10.4 and 10.5. -----------------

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
  kGetPgrp = 81,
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

// For bugs in the program itself: prints the words, and ends as abort() does.
[[noreturn]] void Panic(std::initializer_list<std::string_view> words);

// Darwin's error numbers. Those in <cerrno> are Linux's, which differ from 11 on.
inline constexpr int kInterrupted = 4;
inline constexpr int kFileExists = 17;
inline constexpr int kInvalidArgument = 22;
inline constexpr int kTooManyFilesInSystem = 23;
inline constexpr int kTooManyFiles = 24;
inline constexpr int kWouldBlock = 35;
inline constexpr int kNotSupported = 45;

// Returns the call's value, or throws SystemError if it failed.
Word Check(Result result);

// The Mach half: threads, semaphores, the clock's rate and the memory in use. ---------------------

// `function` must not return.
bool CreateThread(void (*function)(void*), void* argument, std::byte* stack_top,
                  std::byte* thread_pointer);
void Yield();

class Semaphore {
 public:
  bool Create();  // With a count of zero.
  void Signal() const;
  void Wait() const;

 private:
  uint32_t port_ = 0;
};

double SecondsPerTick();    // Of the CPU's time base.
uint64_t ResidentMemory();  // Bytes, or 0 on failure.

}  // namespace ullm::platform

#endif  // PLATFORM_MACOSX_KERNEL_H_
