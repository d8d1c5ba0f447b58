#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>

#include "tests/support/expect_error.h"
#include "tests/support/files.h"
#include "ullm/base/bytes.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"
#include "ullm/base/pages.h"

namespace ullm {
namespace {

TEST(Reader, ReadsEitherOrderAndStopsAtTheEnd) {
  const Bytes bytes = AsBytes("\x01\x02\x03\x04\x05");
  EXPECT_EQ(Reader(bytes, ByteOrder::kLittle).Read<uint32_t>(), 0x04030201U);
  Reader reader(bytes, ByteOrder::kBig);
  EXPECT_EQ(reader.Read<uint8_t>(), 1);
  EXPECT_EQ(reader.Read<uint16_t>(), 0x0203);
  EXPECT_TRUE(
      Fails([&] { reader.Read<float>(); }, Fault::kMalformed, {"4 bytes at offset 3", "found 2"}));
  // A 32-bit size_t would see 1 here.
  EXPECT_TRUE(
      Fails([&] { reader.Take((uint64_t{1} << 32) + 1); }, Fault::kMalformed, {"4294967297"}));
}

TEST(Writer, WritesEitherOrder) {
  Writer big(ByteOrder::kBig);
  Writer little(ByteOrder::kLittle);
  for (Writer* writer : {&big, &little}) writer->Write(-0x1.02468ap1F);
  EXPECT_EQ(AsText(big.bytes()), "\xc0\x01\x23\x45");
  EXPECT_EQ(AsText(little.bytes()), "\x45\x23\x01\xc0");
}

TEST(Checked, RefusesOverflow) {
  EXPECT_EQ(CheckedMultiply(1U << 31, 4), uint64_t{1} << 33);
  EXPECT_TRUE(Fails([] { CheckedMultiply(uint64_t{1} << 32, uint64_t{1} << 32); },
                    Fault::kMalformed, {"overflows"}));
  EXPECT_TRUE(Fails([] { CheckedAdd(UINT64_MAX, 1); }, Fault::kMalformed, {"overflows"}));
  EXPECT_TRUE(Fails([] { return Buffer<char>(uint64_t{1} << 62); }, Fault::kMemory, {"GB"}));
}

TEST(Format, QuotesTextFromFilesHarmlessly) {
  EXPECT_EQ(Quote("a\x1b[2J\n\xff"), "'a\\x1b[2J\\x0a\\xff'");
  EXPECT_EQ(Quote(std::string(500, 'x')), "'" + std::string(80, 'x') + "...'");
}

TEST(Path, Splits) {
  EXPECT_EQ(FolderOf("model.bin"), ".");
  EXPECT_EQ(FolderOf("/model.bin"), "/");
  EXPECT_EQ(FolderOf("a/b/"), "a");
  EXPECT_EQ(BaseName("a/b//"), "b");
  EXPECT_EQ(JoinPath("a/", "b"), "a/b");
}

TEST(File, LoadsMappedOrRead) {
  const TemporaryFolder folder;
  const std::string path = folder.Write("caf\xc3\xa9 noir", AsBytes("weights"));
  EXPECT_EQ(AsText(LoadFile(path, Access::kMap).bytes), "weights");
  EXPECT_EQ(AsText(LoadFile(path, Access::kRead).bytes), "weights");
  EXPECT_TRUE(LoadFile(folder.Write("empty", {})).bytes.empty());
  EXPECT_TRUE(Fails([&] { LoadFile(folder.Path("absent")); }, Fault::kIo, {"absent", "No such"}));
  EXPECT_TRUE(Fails([&] { LoadFile(folder.path()); }, Fault::kIo, {"folder"}));
}

TEST(OutputFile, ReplacesItsDestinationOnlyOnCommit) {
  const TemporaryFolder folder;
  const std::string path = folder.Write("out", AsBytes("old"));
  OutputFile(path).Write(AsBytes("abandoned"));
  EXPECT_EQ(AsText(LoadFile(path).bytes), "old");

  OutputFile file(path);
  file.Write(AsBytes("new"));
  file.Commit();
  EXPECT_EQ(AsText(LoadFile(path).bytes), "new");
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder.path())), 1);
  EXPECT_TRUE(Fails([&] { OutputFile(folder.path()); }, Fault::kIo, {"folder"}));
}

}  // namespace
}  // namespace ullm
