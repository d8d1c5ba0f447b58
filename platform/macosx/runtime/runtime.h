// What the runtime, which takes the place of a C library, shares with the rest of platform/macosx.
#ifndef PLATFORM_MACOSX_RUNTIME_RUNTIME_H_
#define PLATFORM_MACOSX_RUNTIME_RUNTIME_H_

#include <cstddef>
#include <cstdint>

namespace ullm::platform {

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

#endif  // PLATFORM_MACOSX_RUNTIME_RUNTIME_H_
