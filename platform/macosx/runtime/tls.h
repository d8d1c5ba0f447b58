// Thread-local storage, laid out as the compiler expects. The kernel has no support for it.
#ifndef PLATFORM_MACOSX_RUNTIME_TLS_H_
#define PLATFORM_MACOSX_RUNTIME_TLS_H_

#include <cstddef>

namespace ullm::darwin {

// The bytes that one thread's storage takes: a whole number of pages.
size_t ThreadStorageSize();

// Fills in that many fresh bytes, and returns the value for the thread's pointer register.
std::byte* PrepareThreadStorage(std::byte* pages);

}  // namespace ullm::darwin

#endif  // PLATFORM_MACOSX_RUNTIME_TLS_H_
