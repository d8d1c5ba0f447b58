#ifndef PLATFORM_INTERRUPT_H_
#define PLATFORM_INTERRUPT_H_

#include <atomic>

namespace ullm::platform {

// Raised by the Ctrl-C handler, on whichever thread it runs.
inline std::atomic<int> interrupted{0};

}  // namespace ullm::platform

#endif  // PLATFORM_INTERRUPT_H_
