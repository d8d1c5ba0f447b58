// Exercises the runtime from inside a Mach-O program, where GoogleTest does not link.
// usage: runtime_test CASE [ARGUMENT...]. test_runtime.py runs each case.
#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "platform/macosx/darwin.h"
#include "platform/platform.h"

#define CHECK(condition) Check((condition), #condition, __LINE__)

namespace {

namespace platform = ullm::platform;
using Arguments = std::vector<std::string>;

void Print(const std::string& line) {
  const std::string text = line + "\n";
  platform::WriteAll(platform::kStandardOutput, std::as_bytes(std::span(text)));
}

void Check(bool holds, const char* condition, int line) {
  if (!holds) platform::Panic({"line ", std::to_string(line), ": ", condition});
}

// Keeps the compiler from working a result out for itself.
template <class T>
T Hidden(T value) {
  const volatile T copy = value;
  return copy;
}

bool IsMapped(const void* address) {
  struct platform::stat status = {};
  return platform::stat(static_cast<const char*>(address), &status) == 0 || errno != EFAULT;
}

void Start(const Arguments& arguments) {
  static const struct Farewell {
    ~Farewell() { Print("destroyed"); }
  } farewell;
  alignas(16) char aligned = 0;
  CHECK(platform::ToWord(Hidden(&aligned)) % 16 == 0);
  for (const std::string& argument : arguments) Print(argument);
  Print(platform::Environment("GREETING").value_or("unset"));
  Print(platform::Environment("GREET").value_or("unset"));
}

void Machine(const Arguments& /*arguments*/) {
  Print(platform::CpuName());
  Print(platform::Features().altivec ? "altivec" : "scalar");
  for (const uint64_t number :
       {uint64_t{platform::Features().cache_line}, static_cast<uint64_t>(platform::CpuCount()),
        platform::PhysicalMemory(), static_cast<uint64_t>(platform::ProcessId()),
        platform::UnixSeconds()}) {
    Print(std::to_string(number));
  }
}

void Clock(const Arguments& /*arguments*/) {
  const uint64_t wall_start = platform::UnixSeconds();
  const double start = platform::MonotonicSeconds();
  for (double last = start; last < start + 1.1;) {
    const double now = platform::MonotonicSeconds();
    CHECK(now >= last);
    last = now;
  }
  CHECK(platform::UnixSeconds() > wall_start);
}

void HeapReuse(const Arguments& /*arguments*/) {
  for (const size_t size : {0, 1, 100, 5000, 300'000}) {
    void* first = Hidden(malloc(size));
    const platform::Word address = platform::ToWord(first);
    free(first);
    CHECK(IsMapped(reinterpret_cast<void*>(address)));
    void* second = Hidden(malloc(size));
    CHECK(platform::ToWord(second) == address);
    free(second);
  }
  CHECK(Hidden(malloc(Hidden(SIZE_MAX))) == nullptr);
  CHECK(Hidden(malloc(Hidden(SIZE_MAX - 100'000))) == nullptr);
}

void HeapReturn(const Arguments& /*arguments*/) {
  const uint64_t peak_before = platform::PeakMemory();
  std::byte* pages = platform::AllocatePages(size_t{32} << 20);
  for (size_t at = 0; at < size_t{32} << 20; at += platform::kPageSize) pages[at] = std::byte{1};
  platform::ReleasePages(pages, size_t{32} << 20);
  CHECK(peak_before > 0 && platform::PeakMemory() > peak_before + (30 << 20));

  for (const size_t size : {3000, 100'000, 1'000'000}) {
    std::vector<void*> blocks(20'000'000 / size);
    for (void*& block : blocks) block = malloc(size);
    for (void* block : blocks) free(block);
    const size_t kept = std::ranges::count_if(blocks, IsMapped);
    CHECK(kept * size < 200'000);
  }
}

// Blocks of every size and alignment are allocated and freed on four threads, without overlap.
void HeapChurn(const Arguments& /*arguments*/) {
  platform::StartThreads(4);
  platform::parallel_for(4, [](int part) {
    std::array<std::span<char>, 64> blocks{};
    uint32_t random = part;
    for (int turn = 0; turn < 3000; ++turn) {
      random = random * 1664525 + 1013904223;
      const size_t slot = random >> 26;
      const auto mark = static_cast<char>(slot * 4 + part);
      CHECK(std::ranges::all_of(blocks[slot], [&](char c) { return c == mark; }));
      free(blocks[slot].data());
      const size_t size = (random >> 8) % (turn % 300 == 0 ? 700'000 : 16 << turn % 8);
      const size_t alignment = size_t{1} << turn % 13;
      blocks[slot] = {static_cast<char*>(aligned_alloc(alignment, size)), size};
      CHECK(platform::ToWord(Hidden(blocks[slot].data())) % std::max<size_t>(alignment, 16) == 0);
      memset(blocks[slot].data(), mark, size);
    }
  });
}

// Runs `change` on numbered bytes, and checks that only [to, to + size) took the expected values.
template <class Change, class Expected>
void CheckBytes(size_t to, size_t size, const Change& change, const Expected& expected) {
  alignas(16) std::array<uint8_t, 400> bytes{};
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = i % 251;
  CHECK(change(Hidden(bytes.data())) == &bytes[to]);
  for (size_t i = 0; i < bytes.size(); ++i) {
    CHECK(bytes[i] == (i - to < size ? expected(i - to) : i % 251));
  }
}

void Memory(const Arguments& /*arguments*/) {
  for (const size_t size : {0, 1, 3, 4, 7, 8, 9, 31, 32, 33, 63, 64, 65, 71, 128, 150}) {
    for (size_t to = 0; to < 17; ++to) {
      const auto fill = [&](uint8_t* at) { return memset(at + to, Hidden(0x1fe), Hidden(size)); };
      CheckBytes(to, size, fill, [](size_t /*i*/) { return size_t{0xfe}; });
      for (size_t from = 0; from < 17; ++from) {
        const auto move = [&](uint8_t* at) { return memmove(at + to, at + from, Hidden(size)); };
        CheckBytes(to, size, move, [&](size_t i) { return from + i; });
        const auto copy = [&](uint8_t* at) {
          return memcpy(at + to, at + 200 + from, Hidden(size));
        };
        CheckBytes(to, size, copy, [&](size_t i) { return (200 + from + i) % 251; });
      }
    }
  }
}

void Strings(const Arguments& /*arguments*/) {
  const char* text = Hidden("ab\xe9z");
  CHECK(strlen(text) == 4);
  CHECK(memchr(text, -23, Hidden(4)) == text + 2 && memchr(text, 'z', Hidden(3)) == nullptr);
  CHECK(memcmp(text, "abc", Hidden(3)) > 0 && memcmp(text, "abc", Hidden(2)) == 0);
  CHECK(strcmp(text, Hidden("ab")) > 0 && strcmp(Hidden("abc"), text) < 0);
  CHECK(strcmp(text, Hidden("ab\xe9z")) == 0);
}

void Numbers(const Arguments& /*arguments*/) {
  char* end = nullptr;
  CHECK(strtod("-1.5e-3,", &end) == -1.5e-3 && *end == ',');
  CHECK(strtod("1e+999", &end) == HUGE_VAL && strtod("-1000e306", &end) == -HUGE_VAL);
  CHECK(strtod("1e-999", &end) == 0 && strtod("1e-99999999999999999999", &end) == 0);
  CHECK(strtod(("0." + std::string(400, '0') + "1e+5").c_str(), &end) == 0);
  errno = 0;
  CHECK(strtoull("18446744073709551615", &end, 10) == UINT64_MAX && errno == 0);
  CHECK(strtoll("-9223372036854775809", &end, 10) == INT64_MIN && errno == ERANGE && *end == 0);

  std::array<char, 16> text{};
  CHECK(snprintf(text.data(), 16, Hidden("<U+%.4X>%02x"), 0xab, 0x1cd) == 11);
  CHECK(std::string(text.data()) == "<U+00AB>1cd");
  CHECK(snprintf(text.data(), 3, Hidden("%u"), 12345) == 5 && std::string(text.data()) == "12");

  CHECK(std::floor(Hidden(-2.5)) == -3 && std::round(Hidden(2.5F)) == 3);
  CHECK(std::ceil(Hidden(-2.5F)) == -2 && std::trunc(Hidden(2.5)) == 2);
  CHECK(std::sqrt(Hidden(6.25)) == 2.5 && std::pow(Hidden(2.0F), Hidden(10.0F)) == 1024);
  CHECK(std::abs(std::exp(Hidden(1.0)) - 2.718281828459045) < 1e-15);
  CHECK(std::isinf(std::exp(Hidden(1000.0))));
}

void Exceptions(const Arguments& /*arguments*/) {
  platform::StartThreads(3);
  std::atomic<int> caught = 0;
  platform::parallel_for(3, [&](int part) {
    for (int turn = 0; turn < 20; ++turn) {
      try {
        if (turn % 2 == 0) throw platform::SystemError(std::to_string(part));
        operator delete(Hidden(operator new(Hidden(SIZE_MAX))));
      } catch (const std::runtime_error& error) {
        caught += error.what() == std::to_string(part) ? 1 : 0;
      } catch (const std::bad_alloc&) {
        ++caught;
      }
    }
  });
  CHECK(caught == 60);
}

// Prints how many threads there are, and how many took part.
void Threads(const Arguments& /*arguments*/) {
  Print(std::to_string(platform::StartThreads(4)));
  thread_local int own = 1000;
  std::mutex mutex;
  std::once_flag once;
  int onces = 0;
  std::map<const int*, int> parts_done;
  for (int turn = 0; turn < 200; ++turn) {
    platform::parallel_for(7, [&](int /*part*/) {
      static const int first = [] { return Hidden(7); }();
      std::call_once(once, [&] { onces += first; });
      const std::lock_guard lock(mutex);
      CHECK(++own == 1000 + ++parts_done[&own]);
    });
  }
  int total = 0;
  for (const auto& [thread, parts] : parts_done) total += parts;
  CHECK(total == 1400 && onces == 7);
  Print(std::to_string(parts_done.size()));
}

void Create(const Arguments& arguments) {
  try {
    const platform::Handle file = platform::Open(arguments.at(0), platform::OpenMode::kCreateNew);
    platform::WriteAll(file, std::as_bytes(std::span("hello", 5)));
    platform::Sync(file);
    CHECK(platform::Status(file).inode == platform::Status(arguments[0])->inode);
    platform::Close(file);
    platform::Rename(arguments[0], arguments[0] + ".done");
  } catch (const platform::SystemError& error) {
    Print(error.what());
  }
}

void Size(const Arguments& arguments) {
  Print(std::to_string(platform::Status(arguments.at(0))->size));
}

// Writes beyond 32 bits, and prints the file's time and the folder's names.
void Update(const Arguments& arguments) {
  constexpr uint64_t kFar = 5'000'000'000;
  platform::CreateFolder(arguments.at(0));
  const std::string path = arguments[0] + "/file";
  const platform::Handle file =
      platform::Open(path, platform::OpenMode::kAppend, platform::Permissions::kOwnerOnly);
  CHECK(platform::TryLock(file) && !platform::TryLock(platform::OpenForReading(path)));
  platform::Truncate(file, kFar);
  platform::WriteAll(file, std::as_bytes(std::span("hello", 5)));
  platform::Truncate(file, kFar + 4);
  Print(std::to_string(static_cast<int64_t>(platform::Status(file).modified)));
  for (const std::string& name : platform::ListFolder(arguments[0])) Print(name);
}

// The loader refuses a single anonymous mapping this large.
void HugePages(const Arguments& /*arguments*/) {
  const auto size = static_cast<size_t>((uint64_t{4} << 30) + 4097);
  std::byte* pages = platform::AllocatePages(size);
  CHECK(pages != nullptr);
  for (size_t at = 0; at < size; at += size / 16) CHECK(Hidden(pages[at]) == std::byte{0});
  pages[size - 1] = std::byte{1};
  platform::ReleasePages(pages, size);
}

void Terminal(const Arguments& /*arguments*/) {
  const platform::Handle input = platform::kStandardInput;
  Print(platform::IsTerminal(input) ? std::to_string(platform::TerminalSize(input).columns)
                                    : "none");
}

// Ctrl-C comes in the middle of arithmetic, which must not notice, and then at about the
// time that a read begins.
void Interrupts(const Arguments& /*arguments*/) {
  platform::StartThreads(3);
  platform::CatchInterrupts();
  Print("counting");
  double real = 0;
  uint32_t whole = 0;
  for (; !platform::TakeInterrupt(); ++whole) real += 0.5;
  CHECK(real * 2 == whole);
  platform::ExitOnInterrupt();
  Print("reading");
  std::array<std::byte, 1> byte{};
  platform::Read(platform::kStandardInput, byte);
  CHECK(false);
}

void LostMapping(const Arguments& arguments) {
  platform::ExitOnLostMapping("lost\n");
  platform::StartThreads(3);
  const std::byte* pages =
      platform::MapReadOnly(platform::OpenForReading(arguments.at(0)), 1 << 20);
  platform::parallel_for(3, [&](int part) { Hidden(pages[(part + 1) << 16]); });
}

void NullPointer(const Arguments& /*arguments*/) {
  platform::ExitOnLostMapping("lost\n");
  Hidden(*Hidden<int*>(nullptr));
}

void Uncaught(const Arguments& /*arguments*/) { throw std::runtime_error("nobody's"); }

void SystemCall(const Arguments& arguments) {
  platform::Trap(static_cast<int>(strtoll(arguments.at(0).c_str(), nullptr, 10)), {});
}

void ClearVrsave(const Arguments& /*arguments*/) { asm volatile("mtspr 256, %0" : : "r"(0)); }

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(const Arguments&)> cases = {
      {"start", Start},
      {"machine", Machine},
      {"clock", Clock},
      {"heap-reuse", HeapReuse},
      {"heap-return", HeapReturn},
      {"heap-churn", HeapChurn},
      {"memory", Memory},
      {"strings", Strings},
      {"numbers", Numbers},
      {"exceptions", Exceptions},
      {"threads", Threads},
      {"create", Create},
      {"size", Size},
      {"update", Update},
      {"huge-pages", HugePages},
      {"terminal", Terminal},
      {"interrupts", Interrupts},
      {"lost-mapping", LostMapping},
      {"null-pointer", NullPointer},
      {"uncaught", Uncaught},
      {"system-call", SystemCall},
      {"clear-vrsave", ClearVrsave},
  };
  CHECK(argc > 1);
  cases.at(argv[1])({argv + 2, argv + argc});
  return 0;
}
