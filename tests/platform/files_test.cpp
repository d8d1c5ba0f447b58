#include "tests/support/files.h"

#include <gtest/gtest.h>

#include <array>

#include "tests/support/expect_error.h"
#include "ullm/base/file.h"

namespace ullm {
namespace {

TEST(RandomAccessFile, UpdatesInPlaceBeyondFourGigabytes) {
  constexpr uint64_t kFar = 5'000'000'000;
  const TemporaryFolder folder;
  const RandomAccessFile file(JoinPath(folder.path(), "file"), platform::Permissions::kOwnerOnly);
  file.WriteAt(kFar, AsBytes("abcdef"));
  file.WriteAt(kFar + 1, AsBytes("X"));
  file.Truncate(kFar + 4);
  std::array<std::byte, 8> bytes{};
  EXPECT_EQ(AsText(std::span(bytes).first(file.ReadAt(kFar, bytes))), "aXcd");
  EXPECT_EQ(platform::Status(file.path())->size, kFar + 4);
  EXPECT_EQ(platform::Status(file.path())->mode, 0600U);
  EXPECT_TRUE(Fails([&] { RandomAccessFile("/dev/null").Truncate(0); }, Fault::kIo, {"device"}));
}

TEST(RandomAccessFile, HoldsItsLockUntilItIsClosed) {
  const TemporaryFolder folder;
  const RandomAccessFile second(JoinPath(folder.path(), "file"));
  {
    const RandomAccessFile first(second.path());
    EXPECT_TRUE(first.TryLock());
    EXPECT_FALSE(second.TryLock());
  }
  EXPECT_TRUE(second.TryLock());
}

TEST(Folders, AreCreatedPrivateAndListedInOrder) {
  const TemporaryFolder folder;
  const std::string parent = JoinPath(folder.path(), "parent");
  CreateFolders(parent + "/b/");
  CreateFolders(parent + "/b");
  RandomAccessFile(parent + "/a").Truncate(3);
  const std::vector<FolderEntry> entries = ListFolder(parent);
  ASSERT_EQ(entries.size(), 2U);
  EXPECT_EQ(entries[0].name, "a");
  EXPECT_EQ(entries[0].status.size, 3U);
  EXPECT_NEAR(entries[0].status.modified, static_cast<double>(platform::UnixSeconds()), 600);
  EXPECT_EQ(entries[1].status.mode, 0700U);
  EXPECT_TRUE(Fails([&] { CreateFolders(parent + "/a"); }, Fault::kIo, {"not a folder"}));
  EXPECT_TRUE(Fails([&] { ListFolder(parent + "/c"); }, Fault::kIo, {"/c", "No such"}));
}

}  // namespace
}  // namespace ullm
