#include "platform/platform.h"

#ifdef _OPENMP

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <vector>

namespace ullm::platform {
namespace {

// OpenMP ends the process when it cannot make a thread, so find out beforehand how many we may
// have.
int CountObtainableThreads(int wanted) {
  const auto wait_at = [](void* gate) -> void* {
    const std::lock_guard pass(*static_cast<std::mutex*>(gate));
    return nullptr;
  };
  std::vector<pthread_t> threads(static_cast<size_t>(wanted) - 1);
  size_t made = 0;
  std::mutex gate;
  gate.lock();
  while (made < threads.size() && pthread_create(&threads[made], nullptr, wait_at, &gate) == 0) {
    ++made;
  }
  gate.unlock();
  for (size_t i = 0; i < made; ++i) pthread_join(threads[i], nullptr);
  return static_cast<int>(made) + 1;
}

}  // namespace

int StartThreads(int wanted) {
  if (wanted <= 1) return 1;
  const int threads = CountObtainableThreads(std::min(wanted, omp_get_thread_limit()));
  parallel_for(threads, [](int /*part*/) {});
  return threads;
}

void RunParts(int parts, PartFunction function, const void* context) {
#pragma omp parallel for num_threads(parts) schedule(static, 1)
  for (int part = 0; part < parts; ++part) function(context, part);
}

}  // namespace ullm::platform

#else

namespace ullm::platform {

int StartThreads(int /*wanted*/) { return 1; }

void RunParts(int parts, PartFunction function, const void* context) {
  for (int part = 0; part < parts; ++part) function(context, part);
}

}  // namespace ullm::platform

#endif
