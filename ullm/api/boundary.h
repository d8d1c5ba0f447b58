// What stands between C callers and the engine: checks on the way in, and statuses on the way out.
#ifndef ULLM_API_BOUNDARY_H_
#define ULLM_API_BOUNDARY_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "ullm/base/error.h"
#include "ullm/chat/request.h"
#include "ullm/engine/engine.h"

// Everything else in the library is hidden.
#pragma GCC visibility push(default)
#include "ullm/api/ullm.h"
#pragma GCC visibility pop

struct ullm_model {
  std::shared_ptr<const ullm::LoadedModel> loaded;
};

struct ullm_session {
  ullm::Engine engine;
  ullm::ChatOptions chat;
  ullm::Transcript transcript = {};  // Of ullm_chat.
  ullm_usage usage = {};
  bool is_busy = false;   // A generating call is in progress, so this one comes from its callback.
  bool is_freed = false;  // That callback has freed it.
};

namespace ullm::api {

// Keeps the message of the exception that is being handled, and returns its status.
ullm_status RecordFailure() noexcept;

template <class Work>
ullm_status Guarded(const Work& work) noexcept {
  try {
    work();
    return ULLM_OK;
  } catch (...) {
    return RecordFailure();
  }
}

template <class T>
T* NotNull(T* pointer, std::string_view name) {
  if (pointer == nullptr) Fail(Fault::kArgument, "`{}` must not be null", name);
  return pointer;
}

// A session that a call may use.
template <class Session>
Session& Idle(Session* session) {
  if (NotNull(session, "session")->is_busy) {
    Fail(Fault::kArgument, "the session is busy: its callback must not use it");
  }
  return *session;
}

// An empty array may be null.
template <class T>
std::span<T> ArrayOf(T* data, size_t count, std::string_view name) {
  return {count == 0 ? data : NotNull(data, name), count};
}

// The `size` that a caller's struct begins with, if it is plausible.
size_t SizeOfStruct(const void* given);

void CopyOptions(const void* given, std::span<std::byte> known);

// Fields that an older caller lacks are zero. Those that only a newer one has must be zero.
template <class Options>
Options ReadOptions(const Options* given) {
  Options known{};
  if (given != nullptr) CopyOptions(given, std::as_writable_bytes(std::span(&known, 1)));
  return known;
}

void CheckFlags(unsigned long flags, unsigned long known);

}  // namespace ullm::api

#endif  // ULLM_API_BOUNDARY_H_
