// System calls: the trap instruction and its arguments.
#ifndef PLATFORM_MACOSX_KERNEL_TRAP_H_
#define PLATFORM_MACOSX_KERNEL_TRAP_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace ullm::darwin {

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

}  // namespace ullm::darwin

#endif  // PLATFORM_MACOSX_KERNEL_TRAP_H_
