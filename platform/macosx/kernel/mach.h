// The Mach half of xnu: threads, semaphores, the clock's rate and the memory in use.
#ifndef PLATFORM_MACOSX_KERNEL_MACH_H_
#define PLATFORM_MACOSX_KERNEL_MACH_H_

#include <cstddef>
#include <cstdint>

namespace ullm::darwin {

using Port = uint32_t;
inline constexpr Port kNoPort = 0;

struct NewThread {
  void (*function)(void* argument);  // Must not return.
  void* argument;
  std::byte* stack_top;
  std::byte* thread_pointer;
};

bool CreateThread(const NewThread& thread);
void Yield();

Port CreateSemaphore();  // With a count of zero; kNoPort on failure.
void SignalSemaphore(Port semaphore);
void WaitForSemaphore(Port semaphore);

double SecondsPerTick();    // Of the CPU's time base.
uint64_t ResidentMemory();  // Bytes, or 0 on failure.

}  // namespace ullm::darwin

#endif  // PLATFORM_MACOSX_KERNEL_MACH_H_
