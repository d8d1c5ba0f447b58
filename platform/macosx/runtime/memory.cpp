// The functions of <cstring>, which stays out because it overloads memchr.
//
// memcpy and memmove move eight words at a time. They align their stores and leave loads to the
// CPU, which takes an integer from any address.
#include <cstddef>
#include <cstdint>

namespace {

using Byte = unsigned char;
using Word [[gnu::may_alias, gnu::aligned(1)]] = uintptr_t;

constexpr size_t kWordsAtOnce = 8;
constexpr size_t kStride = kWordsAtOnce * sizeof(Word);

bool IsAligned(const Byte* at) { return reinterpret_cast<uintptr_t>(at) % sizeof(Word) == 0; }

// Loads everything before it stores anything, so the two may overlap.
template <size_t kWords>
[[gnu::always_inline]] inline void MoveWords(Byte* to, const Byte* from) {
  uintptr_t words[kWords];
#pragma GCC unroll 8
  for (size_t i = 0; i < kWords; ++i) words[i] = reinterpret_cast<const Word*>(from)[i];
#pragma GCC unroll 8
  for (size_t i = 0; i < kWords; ++i) reinterpret_cast<Word*>(to)[i] = words[i];
}

void CopyUpwards(Byte* to, const Byte* from, size_t size) {
  if (size >= kStride) {
    for (; !IsAligned(to); --size) *to++ = *from++;
    for (; size >= kStride; size -= kStride, to += kStride, from += kStride) {
      MoveWords<kWordsAtOnce>(to, from);
    }
  }
  for (; size >= sizeof(Word); size -= sizeof(Word), to += sizeof(Word), from += sizeof(Word)) {
    MoveWords<1>(to, from);
  }
  for (; size > 0; --size) *to++ = *from++;
}

void CopyDownwards(Byte* to, const Byte* from, size_t size) {
  for (; size > 0 && !IsAligned(to + size); --size) to[size - 1] = from[size - 1];
  for (; size >= kStride; size -= kStride) {
    MoveWords<kWordsAtOnce>(to + size - kStride, from + size - kStride);
  }
  for (; size > 0; --size) to[size - 1] = from[size - 1];
}

}  // namespace

extern "C" {

void* memcpy(void* to, const void* from, size_t size) noexcept {
  CopyUpwards(static_cast<Byte*>(to), static_cast<const Byte*>(from), size);
  return to;
}

void* memmove(void* to, const void* from, size_t size) noexcept {
  const bool lands_on_unread_bytes =
      reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from) < size;
  const auto copy = lands_on_unread_bytes ? CopyDownwards : CopyUpwards;
  copy(static_cast<Byte*>(to), static_cast<const Byte*>(from), size);
  return to;
}

int memcmp(const void* left, const void* right, size_t size) {
  const auto* a = static_cast<const unsigned char*>(left);
  const auto* b = static_cast<const unsigned char*>(right);
  for (size_t i = 0; i < size; ++i) {
    if (a[i] != b[i]) return a[i] - b[i];
  }
  return 0;
}

const void* memchr(const void* bytes, int value, size_t size) {
  const auto* at = static_cast<const unsigned char*>(bytes);
  for (size_t i = 0; i < size; ++i) {
    if (at[i] == static_cast<unsigned char>(value)) return at + i;
  }
  return nullptr;
}

size_t strlen(const char* text) {
  size_t size = 0;
  while (text[size] != 0) ++size;
  return size;
}

int strcmp(const char* left, const char* right) {
  for (; *left != 0 && *left == *right; ++left) ++right;
  return static_cast<unsigned char>(*left) - static_cast<unsigned char>(*right);
}

char* strncpy(char* to, const char* from, size_t size) {
  for (size_t i = 0; i < size; ++i) to[i] = *from != 0 ? *from++ : '\0';
  return to;
}

}  // extern "C"
