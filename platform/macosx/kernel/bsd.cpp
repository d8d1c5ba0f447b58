#include "platform/macosx/kernel/bsd.h"

#include <algorithm>

#include "platform/platform.h"

namespace ullm::darwin {
namespace {

constexpr int kNoAccess = 0;
constexpr int kReadable = 1;
constexpr int kReadableAndWritable = 3;

constexpr int kShared = 1;
constexpr int kFixed = 0x10;
constexpr int kPrivateAndAnonymous = 0x1002;

std::byte* Map(std::byte* address, size_t size, int protection, int flags, int file = -1) {
  return reinterpret_cast<std::byte*>(
      Call(Bsd::kMmap, address, size, protection, flags, file).value);
}

void Say(std::string_view text) {
  Call(Bsd::kWrite, platform::kStandardError, text.data(), text.size());
}

}  // namespace

Result SetNonBlocking(int file) {
  constexpr int kSetFlags = 4;
  constexpr int kNonBlocking = 4;
  return Call(Bsd::kFcntl, file, kSetFlags, kNonBlocking);
}

std::byte* MapZeros(size_t size) {
  constexpr size_t kPiece = size_t{1} << 30;
  if (!kIs64Bit || size <= kPiece) {
    return Map(nullptr, size, kReadableAndWritable, kPrivateAndAnonymous);
  }

  // xnu pages out an anonymous mapping of 4 GiB or more wrongly, so reserve the range and map
  // pieces.
  std::byte* pages = Map(nullptr, size, kNoAccess, kPrivateAndAnonymous);
  for (size_t done = 0; pages != nullptr && done < size; done += kPiece) {
    if (Map(pages + done, std::min(kPiece, size - done), kReadableAndWritable,
            kPrivateAndAnonymous | kFixed) == nullptr) {
      Call(Bsd::kMunmap, pages, size);
      return nullptr;
    }
  }
  return pages;
}

// Shared, because a private mapping raises no SIGBUS when its file shrinks.
const std::byte* MapFile(int file, size_t size) {
  return Map(nullptr, size, kReadable, kShared, file);
}

void Exit(int status) {
  Call(Bsd::kExit, status);
  __builtin_trap();
}

void Panic(std::initializer_list<std::string_view> words) {
  Say("ullm: internal error: ");
  for (const std::string_view text : words) Say(text);
  Say("\n");
  constexpr int kAbort = 6;
  Call(Bsd::kKill, Call(Bsd::kGetPid).value, kAbort);
  // Another thread may be the one to take the signal, a moment later.
  Exit(128 + kAbort);
}

}  // namespace ullm::darwin
