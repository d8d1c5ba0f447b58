// The Mach traps of osfmk/kern/syscall_sw.c, and three routines of osfmk/mach/task.defs.
#include <sched.h>
#include <semaphore.h>
#include <unistd.h>

#include <ctime>
#include <initializer_list>

#include "tests/macosx/loader/loader.h"

namespace loader {
namespace {

constexpr uint32_t kSuccess = 0;
constexpr uint32_t kResourceShortage = 6;
constexpr uint32_t kAborted = 14;

// A port's name tells its kind here, so that one used as another is caught.
constexpr uint32_t kTaskPort = 0x107;
constexpr uint32_t kThreadPort = 0x207;
constexpr uint32_t kFirstReplyPort = 0x10000;
constexpr uint32_t kFirstSemaphore = 0x20000;
constexpr uint32_t kMostSemaphores = 8192;

uint32_t reply_ports = 0;
uint32_t semaphore_count = 0;
sem_t semaphores[kMostSemaphores];

uint32_t TakeNumber(uint32_t& count) { return __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED); }

sem_t* Semaphore(Word port) {
  if (port - kFirstSemaphore >= semaphore_count) Refuse("port %#zx is no semaphore", port);
  return &semaphores[port - kFirstSemaphore];
}

// The buffer of a mach_msg that sends a request and receives its reply.
class Message {
 public:
  explicit Message(Registers r)
      : words_(reinterpret_cast<uint32_t*>(r[3])), size_(r[5]), room_(r[6]) {
    if (r[4] != 3 || r[8] != 0 || r[9] != 0) Refuse("mach_msg must send, and wait for the reply");
    if (size_ < kBodyOffset || words_[0] != 0x1513) Refuse("a message has a bad header");
    if (words_[2] != kTaskPort) Refuse("a message is not for the task");
    if (words_[3] != r[7] || r[7] - kFirstReplyPort >= reply_ports) Refuse("a bad reply port");
    if (words_[6] != 0 || words_[7] != 0) Refuse("a message is not in the native format");
  }

  uint32_t id() const { return words_[5]; }
  Word body() const { return reinterpret_cast<Word>(words_) + kBodyOffset; }
  size_t body_size() const { return size_ - kBodyOffset; }
  bool BodyIs(uint32_t first, uint32_t second) const {
    return body_size() == 8 && words_[8] == first && words_[9] == second;
  }

  void ReplyWithData(std::initializer_list<uint32_t> body) { Reply(0x1200, body); }
  void ReplyWithError(uint32_t error) { ReplyWithData({0, 0, error}); }
  void ReplyWithPort(uint32_t port) { Reply(0x80001200, {1, port, 0, 0x1100}); }

 private:
  static constexpr size_t kBodyOffset = 32;

  void Reply(uint32_t bits, std::initializer_list<uint32_t> body) {
    constexpr uint32_t kTrailerSize = 8;
    const auto size = static_cast<uint32_t>(24 + 4 * body.size());
    if (size + kTrailerSize > room_) Refuse("there is no room for reply %u and its trailer", id());
    words_[0] = bits;
    words_[1] = size;
    words_[2] = 0;
    words_[5] += 100;
    uint32_t* next = words_ + 6;
    for (const uint32_t word : body) *next++ = word;
    next[0] = 0;
    next[1] = kTrailerSize;
  }

  uint32_t* words_;
  size_t size_;
  size_t room_;
};

void TaskInfo(Message message) {
  if (!message.BodyIs(5, 10)) Refuse("task_info is served only for TASK_BASIC_INFO_64");
  // QEMU's own memory is in this figure too.
  const uint64_t resident = ReadNumber("/proc/self/statm", "%*u %zu") * kPageSize;
  const auto high = static_cast<uint32_t>(resident >> 32);
  const auto low = static_cast<uint32_t>(resident);
  constexpr auto kAny = static_cast<uint32_t>(kPoison);
  message.ReplyWithData({0, 0, kSuccess, 10, 0, kAny, kAny, high, low, kAny, 0, kAny, 0, 1});
}

void CreateThread(Message message, const sigset_t& blocked_signals) {
  if (!StartThread(ReadThreadState(message.body(), message.body_size()), blocked_signals)) {
    return message.ReplyWithError(kResourceShortage);
  }
  message.ReplyWithPort(kThreadPort);
}

void CreateSemaphore(Message message) {
  if (!message.BodyIs(0, 0)) Refuse("semaphore_create is served only for FIFO and zero");
  const uint32_t number = TakeNumber(semaphore_count);
  if (number >= kMostSemaphores) return message.ReplyWithError(kResourceShortage);
  sem_init(&semaphores[number], 0, 0);
  message.ReplyWithPort(kFirstSemaphore + number);
}

uint32_t SendAndReceive(Registers r) {
  const Message message(r);
  // clang-format off
  switch (message.id()) {
    case 3405: TaskInfo(message); break;
    case 3412: CreateThread(message, r.blocked_signals()); break;
    case 3418: CreateSemaphore(message); break;
    default: Refuse("routine %u is not served", message.id());
  }
  // clang-format on
  return kSuccess;
}

uint32_t WaitForSemaphore(Registers r) {
  // Any wait may be cut short on a Mac, so some are here.
  thread_local uint32_t waits = 0;
  if (waits++ % 64 == 0) return kAborted;
  const Interruptible wait(r);
  return sem_wait(Semaphore(r[3])) == 0 ? kSuccess : kAborted;
}

struct Instant {
  uint64_t nanoseconds;
  uint64_t ticks;
};

// Of a few readings, the one that was least delayed between the two clocks.
Instant Now() {
  Instant best{};
  uint64_t least_delay = UINT64_MAX;
  for (int reading = 0; reading < 4; ++reading) {
    timespec now{};
    const uint64_t before = __builtin_ppc_get_timebase();
    clock_gettime(CLOCK_MONOTONIC, &now);
    const uint64_t delay = __builtin_ppc_get_timebase() - before;
    if (delay >= least_delay) continue;
    least_delay = delay;
    best = {now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec, before};
  }
  return best;
}

// QEMU's time base is the host's cycle counter, whose rate has to be measured.
uint32_t TimebaseInfo(Word into) {
  constexpr uint32_t kTicks = 1 << 20;
  const Instant start = Now();
  usleep(2000);
  const Instant end = Now();
  Poke<uint32_t>(into, (end.nanoseconds - start.nanoseconds) * kTicks / (end.ticks - start.ticks));
  Poke<uint32_t>(into + 4, kTicks);
  return kSuccess;
}

uint32_t Perform(Registers r) {
  // clang-format off
  switch (-r[0]) {
    case 26: return kFirstReplyPort + TakeNumber(reply_ports);
    case 28: return kTaskPort;
    case 31: return SendAndReceive(r);
    case 33: return sem_post(Semaphore(r[3]));
    case 36: return WaitForSemaphore(r);
    case 59: return sched_yield();
    case 89: return TimebaseInfo(r[3]);
    default: Refuse("Mach trap %zu is not one that both 10.4 and 10.5 are known to have", -r[0]);
  }
  // clang-format on
}

}  // namespace

void ServeMachTrap(Registers r) {
  r[3] = Perform(r);
  r[4] = kPoison;
}

}  // namespace loader
