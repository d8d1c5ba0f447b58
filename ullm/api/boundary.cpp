#include "ullm/api/boundary.h"

#include <algorithm>
#include <cstring>
#include <new>

namespace ullm::api {
namespace {

// A field that a later version adds must not land in an earlier caller's unwritten padding.
static_assert(sizeof(ullm_model_options) == 3 * sizeof(size_t));
static_assert(sizeof(ullm_session_options) == 8 * sizeof(size_t));
static_assert(sizeof(ullm_generate_options) == 12 * sizeof(size_t) + 6 * sizeof(float));

// Anything larger is a field that was never set.
constexpr size_t kLargestOptions = 1024;

// Not a string, since it must also tell of a lack of memory.
thread_local char last_error[2048];

ullm_status Record(ullm_status status, std::string_view message, std::string_view remedy = "") {
  constexpr size_t kRoom = sizeof(last_error) - 1;
  size_t size = message.copy(last_error, kRoom);
  size += remedy.copy(last_error + size, kRoom - size);
  last_error[size] = '\0';
  return status;
}

std::string_view RemedyFor(Setting setting) {
  if (setting == Setting::kTokenizer) return "; name the model's tokenizer in `tokenizer_path`";
  if (setting == Setting::kChatTemplate) return "; name another to ullm_chat_reset";
  return "";
}

// The statuses are in the order of the faults.
constexpr ullm_status StatusOf(Fault fault) {
  return ULLM_ERROR_ARGUMENT + static_cast<int>(fault);
}
static_assert(StatusOf(Fault::kBuffer) == ULLM_ERROR_BUFFER);

}  // namespace

ullm_status RecordFailure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return Record(StatusOf(error.fault()), error.what(), RemedyFor(error.setting()));
  } catch (const std::bad_alloc&) {
    return Record(ULLM_ERROR_MEMORY, "out of memory; try a smaller model or context");
  } catch (const std::exception& error) {
    return Record(ULLM_ERROR_OTHER, error.what());
  } catch (...) {
    return Record(ULLM_ERROR_OTHER, "a callback threw an exception");
  }
}

size_t SizeOfStruct(const void* given) {
  const size_t size = *static_cast<const size_t*>(given);
  if (size == 0 || size % sizeof(float) != 0 || size > kLargestOptions) {
    Fail(Fault::kArgument, "the options' `size` is {}; set it to the struct's sizeof", size);
  }
  return size;
}

void CopyOptions(const void* given, std::span<std::byte> known) {
  const size_t size = SizeOfStruct(given);
  const std::span bytes(static_cast<const std::byte*>(given), size);
  const size_t shared = std::min(size, known.size());
  if (std::ranges::any_of(bytes.subspan(shared), [](std::byte b) { return b != std::byte{0}; })) {
    Fail(Fault::kUnsupported, "an option is set that ullm {} lacks", ULLM_VERSION);
  }
  std::memcpy(known.data(), given, shared);
}

void CheckFlags(unsigned long flags, unsigned long known) {
  if ((flags & ~known) != 0) {
    Fail(Fault::kUnsupported, "ullm {} lacks the flags {:#x}", ULLM_VERSION, flags & ~known);
  }
}

}  // namespace ullm::api

const char* ullm_version() { return ULLM_VERSION; }

const char* ullm_last_error() { return ullm::api::last_error; }
