#include "platform/macosx/runtime/tls.h"

#include <cstring>

#include "platform/macosx/kernel/trap.h"
#include "platform/macosx/runtime/image.h"

namespace ullm::darwin {
namespace {

// libm reads its stack canary from just below the variables.
constexpr size_t kControlBlockSize = kPageSize;
constexpr size_t kThreadPointerBias = 0x7000;

}  // namespace

size_t ThreadStorageSize() {
  return kControlBlockSize + RoundUp(ToWord(image_tls_end) - ToWord(image_tls), kPageSize);
}

std::byte* PrepareThreadStorage(std::byte* pages) {
  std::byte* variables = pages + kControlBlockSize;
  std::memcpy(variables, image_tls, ToWord(image_tls_zeros) - ToWord(image_tls));
  return variables + kThreadPointerBias;
}

}  // namespace ullm::darwin
