// memset, for Mac OS X and for the static 64-bit Linux build. It measures how much dcbz clears.
// glibc's assumes 128 bytes on a G5, and on QEMU's 970 it is 32.
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace {

using Word [[gnu::may_alias]] = uintptr_t;

constexpr size_t kLargestLine = 128;

void ZeroLine(unsigned char* line) { asm volatile("dcbz 0, %0" : : "r"(line) : "memory"); }

size_t LineSize() {
  static std::atomic<size_t> known{0};
  size_t size = known.load(std::memory_order_relaxed);
  if (size != 0) return size;
  alignas(kLargestLine) unsigned char line[kLargestLine];
  for (unsigned char& byte : line) byte = 1;
  ZeroLine(line);
  while (size < kLargestLine && line[size] == 0) ++size;
  known.store(size, std::memory_order_relaxed);
  return size;
}

[[gnu::always_inline]] inline void Fill(unsigned char* at, unsigned char byte, size_t size) {
  constexpr size_t kWordsAtOnce = 4;
  constexpr size_t kStep = kWordsAtOnce * sizeof(Word);
  const Word word = UINTPTR_MAX / UINT8_MAX * byte;
  for (; size > 0 && reinterpret_cast<uintptr_t>(at) % sizeof(Word) != 0; --size) *at++ = byte;
  for (; size >= kStep; size -= kStep, at += kStep) {
#pragma GCC unroll 4
    for (size_t i = 0; i < kWordsAtOnce; ++i) reinterpret_cast<Word*>(at)[i] = word;
  }
  for (; size >= sizeof(Word); size -= sizeof(Word), at += sizeof(Word)) {
    *reinterpret_cast<Word*>(at) = word;
  }
  for (; size > 0; --size) *at++ = byte;
}

// dcbz zeroes a cache line without reading it from memory first.
[[gnu::noinline]] void ZeroByLines(unsigned char* at, size_t size) {
  const size_t line = LineSize();
  const size_t head = -reinterpret_cast<uintptr_t>(at) % kLargestLine;
  Fill(at, 0, head);
  for (at += head, size -= head; size >= line; at += line, size -= line) ZeroLine(at);
  Fill(at, 0, size);
}

}  // namespace

extern "C" void* memset(void* destination, int value, size_t size) {
  auto* at = static_cast<unsigned char*>(destination);
  if (value == 0 && size >= 4 * kLargestLine) {
    ZeroByLines(at, size);
  } else {
    Fill(at, static_cast<unsigned char>(value), size);
  }
  return destination;
}
