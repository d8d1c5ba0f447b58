// Places in the running program, as image.ld names them.
#ifndef PLATFORM_MACOSX_RUNTIME_IMAGE_H_
#define PLATFORM_MACOSX_RUNTIME_IMAGE_H_

#include <cstddef>
#include <cstdint>

namespace ullm::darwin {

// A function that libm chooses at start-up, as an ELF relocation.
struct Ifunc {
  uintptr_t* slot;
  uintptr_t kind;
  const uintptr_t* (*choose)();
};

using Constructor = void (*)();

extern "C" {
extern std::byte image_text[], image_end[];
extern std::byte image_unwind_index[];
extern const std::byte image_tls[], image_tls_zeros[], image_tls_end[];
extern const Ifunc image_ifuncs[], image_ifuncs_end[];
extern const Constructor image_constructors[], image_constructors_end[];
}

}  // namespace ullm::darwin

#endif  // PLATFORM_MACOSX_RUNTIME_IMAGE_H_
