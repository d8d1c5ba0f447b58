#include "ullm/model/thread_pool.h"

#include "ullm/model/plan.h"

namespace ullm {

Range Task::Slice(Range whole, size_t unit) const {
  if (count == 1) return whole;
  const size_t units = DivideUp(whole.size(), unit);
  const auto cut = [&](size_t part) {
    return whole.begin + std::min(whole.size(), DivideUp(units * part, count) * unit);
  };
  return {cut(index), cut(index + 1)};
}

ThreadPool::ThreadPool(int threads, uint64_t scratch_bytes) {
  if (threads < 0 || threads > kMostThreads) {
    Fail(Fault::kArgument, "cannot use {} threads; the limit is {}", threads, kMostThreads);
  }
  if (threads == 0) threads = std::min(platform::CpuCount(), kMostThreads);
  scratch_.resize(static_cast<size_t>(platform::StartThreads(threads)));
  for (auto& scratch : scratch_) scratch = Buffer<std::byte>(scratch_bytes);
}

}  // namespace ullm
