#ifndef ULLM_MODEL_THREAD_POOL_H_
#define ULLM_MODEL_THREAD_POOL_H_

#include <algorithm>
#include <vector>

#include "platform/platform.h"
#include "ullm/base/pages.h"

namespace ullm {

struct Range {
  size_t begin;
  size_t end;

  size_t size() const { return end - begin; }
};

// One of the `count` parts of a parallel region.
struct Task {
  size_t index;
  size_t count;

  // This task's part of `whole`, cut at multiples of `unit`.
  Range Slice(Range whole, size_t unit = 1) const;
};

// A session's threads, and scratch memory for each task.
class ThreadPool {
 public:
  // `threads` is as in SessionOptions.
  ThreadPool(int threads, uint64_t scratch_bytes);

  int threads() const { return static_cast<int>(scratch_.size()); }
  std::byte* scratch(Task task) const { return scratch_[task.index].data(); }

  // Calls work(task) for each task. The fewer the `multiplies`, the fewer tasks there are.
  template <class Work>
  void ParallelFor(uint64_t multiplies, const Work& work) const {
    const auto count = static_cast<size_t>(
        std::clamp<uint64_t>(multiplies / kMultipliesForAThread, 1, scratch_.size()));
    platform::parallel_for(static_cast<int>(count), [&](int part) {
      work(Task{static_cast<size_t>(part), count});
    });
  }

 private:
  // Waking a thread and waiting for it costs a few microseconds, about this much work.
  static constexpr uint64_t kMultipliesForAThread = 32 << 10;

  std::vector<Buffer<std::byte>> scratch_;
};

}  // namespace ullm

#endif  // ULLM_MODEL_THREAD_POOL_H_
