// The way into xnu, the kernel of Mac OS X, and its Mach half. darwin.h has the BSD half.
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

// For bugs in the program itself: prints the words, and ends as abort() does.
[[noreturn]] void Panic(std::initializer_list<std::string_view> words);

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

// What runtime/, which takes the place of a C library, shares. ------------------------------------

// A function that libm chooses at start-up, as an ELF relocation.
struct Ifunc {
  uintptr_t* slot;
  uintptr_t kind;
  const uintptr_t* (*choose)();
};

using Constructor = void (*)();

// Places in the running program, as image.ld names them.
extern "C" {
extern std::byte image_text[], image_end[];
extern std::byte image_unwind_index[];
extern const std::byte image_tls[], image_tls_zeros[], image_tls_end[];
extern const Ifunc image_ifuncs[], image_ifuncs_end[];
extern const Constructor image_constructors[], image_constructors_end[];
}

// The process's NAME=value strings, with a null after the last.
inline char** environment = nullptr;

// The kernel has no thread-local storage. This many bytes, in whole pages, hold one thread's.
size_t ThreadStorageSize();

// Fills in that many fresh bytes, and returns the value for the thread's pointer register.
std::byte* PrepareThreadStorage(std::byte* pages);

}  // namespace ullm::platform

#endif  // PLATFORM_MACOSX_KERNEL_H_
