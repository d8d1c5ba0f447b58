#ifndef PLATFORM_TEMPORARY_FILES_H_
#define PLATFORM_TEMPORARY_FILES_H_

#include <array>
#include <atomic>
#include <string>

#include "platform/platform.h"

namespace ullm::platform {

// While this lives, the handlers of CleanUpOnSignals() remove the file. It installs none itself.
class RemoveOnSignal {
 public:
  // `path` must outlive this object, unchanged.
  explicit RemoveOnSignal(const std::string& path) {
    for (Slot& slot : slots_) {
      const std::string* empty = nullptr;
      if (!slot.compare_exchange_strong(empty, &path)) continue;
      slot_ = &slot;
      break;
    }
  }
  RemoveOnSignal(const RemoveOnSignal&) = delete;
  RemoveOnSignal& operator=(const RemoveOnSignal&) = delete;
  ~RemoveOnSignal() {
    if (slot_ != nullptr) *slot_ = nullptr;
  }

  // Safe in a signal handler.
  static void RemoveAll() {
    for (const Slot& slot : slots_) {
      if (const std::string* path = slot) Remove(*path);
    }
  }

 private:
  using Slot = std::atomic<const std::string*>;

  static inline std::array<Slot, 8> slots_{};  // More than any of our programs writes at once.
  Slot* slot_ = nullptr;
};

}  // namespace ullm::platform

#endif  // PLATFORM_TEMPORARY_FILES_H_
