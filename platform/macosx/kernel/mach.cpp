#include "platform/macosx/kernel/mach.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "platform/macosx/kernel/trap.h"

namespace ullm::darwin {
namespace {

enum class Mach : int {
  kReplyPort = -26,
  kTaskSelf = -28,
  kMessage = -31,
  kSemaphoreSignal = -33,
  kSemaphoreWait = -36,
  kYield = -59,
  kTimebaseInfo = -89,
};

// Routines of the task interface, numbered by their place in osfmk/mach/task.defs.
enum class Routine : uint32_t {
  kTaskInfo = 3405,
  kThreadCreateRunning = 3412,
  kSemaphoreCreate = 3418,
};

template <class... Values>
uint32_t Call(Mach trap, Values... values) {
  return static_cast<uint32_t>(Trap(static_cast<int>(trap), {ToWord(values)...}).value);
}

#pragma pack(push, 4)

struct Header {
  uint32_t bits;
  uint32_t size;
  Port destination;
  Port reply_port;
  uint32_t reserved;
  uint32_t id;
};

template <class Body>
struct Request {
  Header header;
  uint64_t data_format;  // Zero says big-endian, ASCII and IEEE.
  Body body;
};

struct PortReply {
  Header header;
  uint32_t port_count;
  Port port;
  uint64_t port_kind;
};

struct TaskInfoReply {
  Header header;
  uint64_t data_format;
  uint32_t status;
  uint32_t word_count;
  uint32_t suspend_count;
  uint64_t virtual_size;
  uint64_t resident_size;
  std::array<uint32_t, 5> times_and_policy;
};

struct ThreadState {
  Word pc;
  Word msr;
  std::array<Word, 32> r;
  uint32_t cr;
  Word xer;
  Word lr;
  Word ctr;
#ifndef __powerpc64__
  uint32_t mq;
#endif
  uint32_t vrsave;
};
static_assert(sizeof(ThreadState) == (kIs64Bit ? 76 : 40) * sizeof(uint32_t));

struct ThreadRequest {
  uint32_t flavor = kIs64Bit ? 5 : 1;
  uint32_t word_count = sizeof(ThreadState) / sizeof(uint32_t);
  ThreadState state{};
};

struct SemaphoreRequest {
  uint32_t policy = 0;  // First in, first out.
  uint32_t count = 0;
};

struct TaskInfoRequest {
  uint32_t flavor = 5;  // TASK_BASIC_INFO_64.
  uint32_t word_count = 10;
};

#pragma pack(pop)

// xnu keeps only those vector registers that VRSAVE marks as live, and a compiler for Linux never
// marks any. So every thread starts with all of them marked, and nothing changes that.
constexpr uint32_t kAllVectorRegisters = 0xffffffff;

// Calls a routine on our own task. The reply is all zero on failure.
template <class Reply, class Body>
Reply Ask(Routine routine, const Body& body) {
  constexpr uint32_t kCopySendAndReplyOnce = 0x1513;
  constexpr uint32_t kSendAndReceive = 3;
  constexpr uint32_t kReplyIdOffset = 100;
  constexpr size_t kTrailerSize = 8;
  thread_local Port task = kNoPort;
  thread_local Port reply_port = kNoPort;
  if (task == kNoPort) task = Call(Mach::kTaskSelf);
  if (reply_port == kNoPort) reply_port = Call(Mach::kReplyPort);

  const auto id = static_cast<uint32_t>(routine);
  constexpr uint32_t kRequestSize = sizeof(Request<Body>);
  const Request<Body> request{
      {kCopySendAndReplyOnce, kRequestSize, task, reply_port, 0, id}, 0, body};
  alignas(Header) std::array<std::byte, std::max(sizeof request, sizeof(Reply) + kTrailerSize)>
      buffer{};
  std::memcpy(buffer.data(), &request, sizeof request);
  const uint32_t status =
      Call(Mach::kMessage, buffer.data(), kSendAndReceive, kRequestSize, buffer.size(), reply_port);

  // A routine that fails sends a shorter reply, with nothing but its status.
  Reply reply{};
  std::memcpy(&reply, buffer.data(), sizeof reply);
  const bool answered = status == 0 && reply.header.id == id + kReplyIdOffset;
  return answered && reply.header.size == sizeof reply ? reply : Reply{};
}

}  // namespace

bool CreateThread(const NewThread& thread) {
  // Room for what a function saves in its caller's frame.
  constexpr size_t kFirstFrame = 128;
  ThreadRequest request;
  request.state.pc = FirstInstruction(thread.function);
  request.state.r[1] = ToWord(thread.stack_top - kFirstFrame);
  request.state.r[3] = ToWord(thread.argument);
  request.state.r[kIs64Bit ? 13 : 2] = ToWord(thread.thread_pointer);
  if (kIs64Bit) request.state.r[2] = reinterpret_cast<const Word*>(thread.function)[1];  // The TOC.
  request.state.vrsave = kAllVectorRegisters;
  return Ask<PortReply>(Routine::kThreadCreateRunning, request).port_count == 1;
}

void Yield() { Call(Mach::kYield); }

Port CreateSemaphore() {
  return Ask<PortReply>(Routine::kSemaphoreCreate, SemaphoreRequest{}).port;
}

void SignalSemaphore(Port semaphore) { Call(Mach::kSemaphoreSignal, semaphore); }

void WaitForSemaphore(Port semaphore) {
  constexpr uint32_t kCutShort = 14;  // KERN_ABORTED, by a signal or a debugger.
  while (Call(Mach::kSemaphoreWait, semaphore) == kCutShort) {
  }
}

double SecondsPerTick() {
  struct {
    uint32_t nanoseconds = 1;
    uint32_t ticks = 1;
  } ratio;
  Call(Mach::kTimebaseInfo, &ratio);
  return 1e-9 * ratio.nanoseconds / ratio.ticks;
}

uint64_t ResidentMemory() {
  return Ask<TaskInfoReply>(Routine::kTaskInfo, TaskInfoRequest{}).resident_size;
}

}  // namespace ullm::darwin
