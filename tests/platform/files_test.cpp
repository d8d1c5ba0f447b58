#include "tests/support/files.h"

#include <gtest/gtest.h>

#include <fstream>

#include "tests/support/expect_error.h"
#include "ullm/base/file.h"

namespace ullm {
namespace {

TEST(Files, AreCutAndContinuedBeyondFourGigabytes) {
  constexpr uint64_t kFar = 5'000'000'000;
  const TemporaryFolder folder;
  const std::string path = folder.Path("file");
  const UniqueHandle file(
      platform::Open(path, platform::OpenMode::kAppend, platform::Permissions::kOwnerOnly));
  platform::Truncate(file.get(), kFar);
  platform::WriteAll(file.get(), AsBytes("abcdef"));
  platform::Truncate(file.get(), kFar + 2);
  platform::WriteAll(file.get(), AsBytes("X"));
  std::string end;
  std::ifstream(path).seekg(kFar) >> end;
  EXPECT_EQ(end, "abX");
  EXPECT_EQ(platform::Status(file.get()).size, kFar + 3);
  EXPECT_EQ(platform::Status(file.get()).mode, 0600U);
}

TEST(Files, HoldTheirLockUntilTheyAreClosed) {
  const TemporaryFolder folder;
  const std::string path = folder.Write("file", {});
  const UniqueHandle second(OpenFile(path));
  {
    const UniqueHandle first(OpenFile(path));
    EXPECT_TRUE(platform::TryLock(first.get()));
    EXPECT_FALSE(platform::TryLock(second.get()));
  }
  EXPECT_TRUE(platform::TryLock(second.get()));
}

TEST(Folders, AreCreatedPrivateAndListedInOrder) {
  const TemporaryFolder folder;
  const std::string parent = JoinPath(folder.path(), "parent");
  CreateFolders(parent + "/b/");
  CreateFolders(parent + "/b");
  folder.Write("parent/a", AsBytes("abc"));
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
