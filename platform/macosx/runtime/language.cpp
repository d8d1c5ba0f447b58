// What exceptions, assertions and errno need from a C library.
#include <cxxabi.h>
#include <dlfcn.h>

#include <cassert>
#include <cerrno>
#include <cstdlib>
#include <exception>

#include "platform/macosx/kernel/bsd.h"
#include "platform/macosx/runtime/image.h"

using ullm::darwin::Panic;

// libm sets this by its name. Our own calls return their errors instead.
thread_local int error_number asm("errno") = 0;

extern "C" {

int* __errno_location() noexcept { return &error_number; }

// The unwinder asks which program holds an address. There is only one.
int _dl_find_object(void* address, dl_find_object* found) noexcept {
  using ullm::darwin::image_end;
  using ullm::darwin::image_text;
  if (address < image_text || address >= image_end) return -1;
  *found = {};
  found->dlfo_map_start = image_text;
  found->dlfo_map_end = image_end;
  found->dlfo_eh_frame = ullm::darwin::image_unwind_index;
  return 0;
}

// libstdc++ passes its exceptions' messages through these two. It has Linux's numbers.
const char* gettext(const char* text) { return text; }
const char* strerror(int /*number*/) { return "error in the C++ library"; }

// Boost.System names this.
const char* strerror_r(int number, char* /*buffer*/, size_t /*size*/) { return strerror(number); }

void abort() noexcept { Panic({"aborted"}); }

[[noreturn]] void __stack_chk_fail() { Panic({"the stack was overwritten"}); }

[[noreturn]] void __stack_chk_fail_local() { __stack_chk_fail(); }

[[noreturn]] void __assert_fail(const char* assertion, const char* file, unsigned /*line*/,
                                const char* /*function*/) noexcept {
  Panic({file, ": failed assertion: ", assertion});
}

}  // extern "C"

// libstdc++'s own would bring in stdio.
void __gnu_cxx::__verbose_terminate_handler() {
  if (abi::__cxa_current_exception_type() == nullptr) Panic({"terminated"});
  try {
    throw;
  } catch (const std::exception& exception) {
    Panic({"uncaught exception: ", exception.what()});
  } catch (...) {
    Panic({"uncaught exception"});
  }
}
