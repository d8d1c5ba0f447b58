#include "platform/macosx/kernel.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "platform/macosx/darwin.h"

namespace ullm::platform {
namespace {

// Those that our calls on files and sockets can give.
constexpr std::pair<int, const char*> kDescriptions[] = {
    {1, "Operation not permitted"},
    {2, "No such file or directory"},
    {4, "Interrupted system call"},
    {5, "Input/output error"},
    {6, "Device not configured"},
    {9, "Bad file descriptor"},
    {12, "Cannot allocate memory"},
    {13, "Permission denied"},
    {14, "Bad address"},
    {16, "Resource busy"},
    {17, "File exists"},
    {19, "Operation not supported by device"},
    {20, "Not a directory"},
    {21, "Is a directory"},
    {22, "Invalid argument"},
    {23, "Too many open files in system"},
    {24, "Too many open files"},
    {26, "Text file busy"},
    {27, "File too large"},
    {28, "No space left on device"},
    {30, "Read-only file system"},
    {31, "Too many links"},
    {32, "Broken pipe"},
    {35, "Resource temporarily unavailable"},
    {45, "Operation not supported"},
    {48, "Address already in use"},
    {49, "Cannot assign requested address"},
    {54, "Connection reset by peer"},
    {55, "No buffer space available"},
    {57, "Socket is not connected"},
    {60, "Operation timed out"},
    {62, "Too many levels of symbolic links"},
    {63, "File name too long"},
    {69, "Disk quota exceeded"},
    {70, "Stale NFS file handle"},
    {83, "Device error"},
    {84, "Value too large to be stored in data type"},
    {92, "Illegal byte sequence"},
    {102, "Operation not supported on socket"},
};

using Port = uint32_t;
constexpr Port kNoPort = 0;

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

// The kernel calls this rather than the handler, on the thread's own stack and with the thread's
// own r2, r13 and VRSAVE. `style` says which registers it saved in `context`: that depends on the
// CPU and on whether vectors were in use, so it must be passed back unchanged.
void Trampoline(void (*handler)(int, siginfo_t*, void*), int style, int signal, siginfo_t* info,
                void* context) {
  constexpr int kSigReturn = 184;
  handler(signal, info, context);
  Bsd(kSigReturn, context, style);
  Panic({"cannot return from a signal"});
}

}  // namespace

// The only `sc` instruction in the program.
[[gnu::noinline, gnu::noclone]] Result Trap(int number, const Arguments& arguments) {
  register Word r0 asm("r0") = ToWord(number);
  register Word r3 asm("r3") = arguments[0];
  register Word r4 asm("r4") = arguments[1];
  register Word r5 asm("r5") = arguments[2];
  register Word r6 asm("r6") = arguments[3];
  register Word r7 asm("r7") = arguments[4];
  register Word r8 asm("r8") = arguments[5];
  register Word r9 asm("r9") = arguments[6];
  Word failed = 0;
  // A BSD call skips the next instruction if it succeeds. A Mach trap never does. Apple's own
  // stubs are functions, so the kernel may overwrite any volatile register.
  asm volatile("sc\n\tli %0, 1"
               : "+r"(failed), "+r"(r0), "+r"(r3), "+r"(r4), "+r"(r5), "+r"(r6), "+r"(r7), "+r"(r8),
                 "+r"(r9)
               :
               : "r10", "r11", "r12", "ctr", "xer", "cr0", "cr1", "cr5", "cr6", "cr7", "memory");
  if (failed != 0 && number > 0) {
    return {.value = 0, .second_value = 0, .error = static_cast<int>(r3)};
  }
  return {.value = r3, .second_value = r4, .error = 0};
}

void Panic(std::initializer_list<std::string_view> words) {
  const auto say = [](std::string_view text) { write(kStandardError, text.data(), text.size()); };
  say("ullm: internal error: ");
  for (const std::string_view text : words) say(text);
  say("\n");
  raise(SIGABRT);
  _exit(128 + SIGABRT);  // Another thread may be the one to take the signal, a moment later.
}

void _exit(int status) {
  Bsd(1, status);
  __builtin_trap();
}

std::string strerror(int number) {
  for (const auto& [known, text] : kDescriptions) {
    if (known == number) return text;
  }
  return "Mac OS X error " + std::to_string(number);
}

const char* getenv(std::string_view name) {
  for (char** entry = environment; *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with(name) && (*entry)[name.size()] == '=') {
      return *entry + name.size() + 1;
    }
  }
  return nullptr;
}

int pipe(int* ends) {
  const Result result = Trap(42, {});
  ends[0] = static_cast<int>(result.value);
  ends[1] = static_cast<int>(result.second_value);
  errno = result.error;
  return result.error == 0 ? 0 : -1;
}

int sigaction(int signal, const struct sigaction* action, struct sigaction* old) {
  if (action == nullptr) return Bsd(46, signal, nullptr, old);
  const struct {
    Word handler, trampoline;
    uint32_t mask, flags;
  } whole = {action->sa_handler, FirstInstruction(Trampoline), action->sa_mask, action->sa_flags};
  return Bsd(46, signal, &whole, old);
}

std::vector<std::string> ListFolder(const std::string& path) {
  constexpr int kGetDirEntries = 196;
  const Handle folder = OpenForReading(path);
  struct {
    uint32_t inode;  // 0 for a deleted entry.
    uint16_t size;
    uint8_t type, name_size;
  } header{};
  std::vector<std::string> names;
  std::array<char, 8192> entries{};
  Word position = 0;
  int size = 0;
  while ((size = Bsd(kGetDirEntries, folder, entries.data(), entries.size(), &position)) > 0) {
    for (int at = 0; at < size; at += header.size) {
      std::memcpy(&header, &entries[at], sizeof header);
      if (header.inode != 0) names.emplace_back(&entries[at + sizeof header], header.name_size);
    }
  }
  Close(folder);
  if (size < 0) throw SystemError(strerror(errno));
  return names;
}

bool CreateThread(void (*function)(void*), void* argument, std::byte* stack_top,
                  std::byte* thread_pointer) {
  // Room for what a function saves in its caller's frame.
  constexpr size_t kFirstFrame = 128;
  ThreadRequest request;
  request.state.pc = FirstInstruction(function);
  request.state.r[1] = ToWord(stack_top - kFirstFrame);
  request.state.r[3] = ToWord(argument);
  request.state.r[kIs64Bit ? 13 : 2] = ToWord(thread_pointer);
  if (kIs64Bit) request.state.r[2] = reinterpret_cast<const Word*>(function)[1];  // The TOC.
  request.state.vrsave = kAllVectorRegisters;
  return Ask<PortReply>(Routine::kThreadCreateRunning, request).port_count == 1;
}

void Yield() { Call(Mach::kYield); }

bool Semaphore::Create() {
  port_ = Ask<PortReply>(Routine::kSemaphoreCreate, SemaphoreRequest{}).port;
  return port_ != kNoPort;
}

void Semaphore::Signal() const { Call(Mach::kSemaphoreSignal, port_); }

void Semaphore::Wait() const {
  constexpr uint32_t kCutShort = 14;  // KERN_ABORTED, by a signal or a debugger.
  while (Call(Mach::kSemaphoreWait, port_) == kCutShort) {
  }
}

// The time base is what mach_absolute_time() reads.
double MonotonicSeconds() {
  static const double seconds_per_tick = [] {
    std::array<uint32_t, 2> nanoseconds_and_ticks = {1, 1};
    Call(Mach::kTimebaseInfo, nanoseconds_and_ticks.data());
    return 1e-9 * nanoseconds_and_ticks[0] / nanoseconds_and_ticks[1];
  }();
  return static_cast<double>(__builtin_ppc_get_timebase()) * seconds_per_tick;
}

// xnu keeps no peak for a live process, so this is also called before each unmapping.
uint64_t PeakMemory() {
  static std::mutex mutex;
  static uint64_t peak = 0;
  const std::lock_guard lock(mutex);
  return peak = std::max(peak,
                         +Ask<TaskInfoReply>(Routine::kTaskInfo, TaskInfoRequest{}).resident_size);
}

}  // namespace ullm::platform
