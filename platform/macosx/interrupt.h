#ifndef PLATFORM_MACOSX_INTERRUPT_H_
#define PLATFORM_MACOSX_INTERRUPT_H_

#include <atomic>

namespace ullm::platform {

// Raised by the Ctrl-C handler.
inline std::atomic<int> interrupted{0};

}  // namespace ullm::platform

#endif  // PLATFORM_MACOSX_INTERRUPT_H_
