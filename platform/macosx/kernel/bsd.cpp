#include "platform/macosx/kernel/bsd.h"

#include "platform/platform.h"

namespace ullm::darwin {
namespace {

constexpr int kReadable = 1;
constexpr int kWritable = 2;
constexpr int kPrivate = 2;
constexpr int kAnonymous = 0x1000;

std::byte* Map(size_t size, int protection, int flags, int file) {
  return reinterpret_cast<std::byte*>(
      Call(Bsd::kMmap, nullptr, size, protection, flags, file).value);
}

void Say(std::string_view text) {
  Call(Bsd::kWrite, platform::kStandardError, text.data(), text.size());
}

}  // namespace

std::byte* MapZeros(size_t size) {
  return Map(size, kReadable | kWritable, kPrivate | kAnonymous, -1);
}

const std::byte* MapFile(int file, size_t size) { return Map(size, kReadable, kPrivate, file); }

void Exit(int status) {
  Call(Bsd::kExit, status);
  __builtin_trap();
}

void Panic(std::initializer_list<std::string_view> words) {
  Say("ullm: internal error: ");
  for (const std::string_view text : words) Say(text);
  Say("\n");
  Call(Bsd::kKill, Call(Bsd::kGetPid).value, Signal::kAbort);
  // Another thread may be the one to take the signal, a moment later.
  Exit(128 + static_cast<int>(Signal::kAbort));
}

}  // namespace ullm::darwin
