// glibc zeroes with dcbz. QEMU's 970 reports a 128-byte line but clears 32 bytes of it, which
// leaves three quarters of a buffer dirty. A static program takes this memset instead.
#include <cstddef>
#include <cstdint>

extern "C" void* memset(void* destination, int value, size_t size) {
  using Word [[gnu::may_alias]] = uint64_t;
  constexpr size_t kWordsAtOnce = 4;
  constexpr size_t kStep = kWordsAtOnce * sizeof(Word);

  auto* at = static_cast<unsigned char*>(destination);
  const auto byte = static_cast<unsigned char>(value);
  const Word word = byte * UINT64_C(0x0101010101010101);
  for (; size > 0 && reinterpret_cast<uintptr_t>(at) % sizeof(Word) != 0; --size) *at++ = byte;
  for (; size >= kStep; size -= kStep, at += kStep) {
#pragma GCC unroll 4
    for (size_t i = 0; i < kWordsAtOnce; ++i) reinterpret_cast<Word*>(at)[i] = word;
  }
  for (; size >= sizeof(Word); size -= sizeof(Word), at += sizeof(Word)) {
    *reinterpret_cast<Word*>(at) = word;
  }
  for (; size > 0; --size) *at++ = byte;
  return destination;
}
