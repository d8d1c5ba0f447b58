#include <gtest/gtest.h>

#include <thread>
#include <vector>

#include "ullm/model/matmul.h"

namespace ullm {
namespace {

void ExpectEachIndexOnce(const ThreadPool& pool, uint64_t multiplies, size_t size, size_t unit) {
  std::vector<int> visits(size);
  pool.ParallelFor(multiplies, [&](Share share) {
    const Range mine = share.Slice({0, size}, unit);
    EXPECT_TRUE(mine.begin % unit == 0 || mine.size() == 0);
    for (size_t i = mine.begin; i < mine.end; ++i) ++visits[i];
  });
  EXPECT_EQ(visits, std::vector(size, 1));
}

TEST(ThreadPool, SlicesCoverTheRangeOnce) {
  const ThreadPool pool(*AvailableKernels().front(), 5, 0);
  for (const uint64_t multiplies : {0, 100'000, 100'000'000}) {
    for (const size_t size : {0, 1, 7, 100}) ExpectEachIndexOnce(pool, multiplies, size, 4);
  }
}

TEST(ThreadPool, ServesAThreadThatDidNotCreateIt) {
  const ThreadPool pool(*AvailableKernels().front(), 3, 0);
  std::thread([&] { ExpectEachIndexOnce(pool, UINT32_MAX, 100, 1); }).join();
}

}  // namespace
}  // namespace ullm
