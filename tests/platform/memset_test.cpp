#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <vector>

namespace {

// glibc's memset fails this on QEMU's 970, so the static ppc64 build has its own.
TEST(Memset, FillsExactlyTheRangeAtAnyAlignment) {
  for (const int value : {0, 0x5a}) {
    for (size_t start = 0; start < 160; start += 7) {
      for (const size_t size : {0, 1, 31, 511, 512, 513, 1000}) {
        std::vector<char> bytes(1400, 1);
        std::memset(&bytes[start], value, size);
        ASSERT_EQ(std::ranges::count(bytes, value), size);
        ASSERT_EQ(std::count(&bytes[start], &bytes[start + size], value), size);
      }
    }
  }
}

}  // namespace
