#include <gtest/gtest.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "tests/model/fixtures.h"
#include "tests/support/expect_error.h"
#include "tests/support/files.h"
#include "ullm/model/kv_cache.h"
#include "ullm/tensor/type.h"
namespace ullm {
namespace {

constexpr RunOptions kOptions = {.threads = 1, .kv = KvType::kQ8};

// The format's sizes for MakeLlama(): 2 layers of 2 heads, each a key and a value of 4 + 6 bytes.
constexpr size_t kRecordBytes = 28;
constexpr size_t kHeaderBytes = 8 + kRecordBytes;
constexpr size_t kTokenBytes = kRecordBytes + 80;

class PromptCache : public testing::Test {
 protected:
  std::vector<std::byte> Saved() const {
    const Blob file = LoadFile(path_);
    return {file.bytes.begin(), file.bytes.end()};
  }

  void Feed(size_t count) { session_.Feed(SomeTokens(model_.shape(), count)); }

  static void ExpectRestores(CacheFile& cache, Session& session) {
    Session loaded(session.transformer.model(), {.context = 500,
                                                 .threads = 1,
                                                 .kernels = &session.transformer.kernels(),
                                                 .kv = session.cache.type()});
    EXPECT_EQ(cache.Load(loaded.cache), "");
    EXPECT_TRUE(std::ranges::equal(loaded.tokens(), session.tokens()));
    EXPECT_EQ(Probe(loaded), Probe(session));
  }

  const TemporaryFolder folder_;
  const std::string path_ = folder_.Path("cache");
  const Model model_{MakeLlama()};
  CacheFile cache_{path_, Fingerprint(model_.checkpoint())};
  Session session_{model_, kOptions};
};

TEST_F(PromptCache, RestoresTheSameBitsThroughAnyEdits) {
  for (const Checkpoint& checkpoint : {MakeLlama(), MakeRelative(), MakeHybrid()}) {
    const bool windowed = checkpoint.layers[0].config.window != 0;
    const Model model(checkpoint);
    CacheFile cache(path_, Fingerprint(model.checkpoint()));
    ForEachCache([&](const RunOptions& options) {
      Session session(model, options);
      Noise noise(windowed ? 1 : 2);
      session.Feed(SomeTokens(model.shape(), windowed ? 240 : 20));
      for (int edit = 0; edit < 9; ++edit) {
        const size_t size = session.tokens().size();
        if (edit % 2 == 0) session.Feed(SomeTokens(model.shape(), 1 + noise.Below(30)));
        if (edit % 2 == 1) session.Truncate(size - noise.Below(9));
        cache.Save(session.cache);
        ExpectRestores(cache, session);
      }
    });
  }
}

TEST_F(PromptCache, WritesOnlyWhatIsNew) {
  EXPECT_EQ(cache_.Load(session_.cache), "");
  Feed(40);
  EXPECT_EQ(cache_.Save(session_.cache), kHeaderBytes + 40 * kTokenBytes);
  const std::vector<std::byte> first = Saved();
  EXPECT_EQ(cache_.Save(session_.cache), 0U);
  Feed(3);
  EXPECT_EQ(cache_.Save(session_.cache), 3 * kTokenBytes);
  session_.Truncate(41);
  Feed(5);
  EXPECT_EQ(cache_.Save(session_.cache), 5 * kTokenBytes);
  EXPECT_EQ(Saved().size(), kHeaderBytes + 46 * kTokenBytes);
  EXPECT_TRUE(std::equal(first.begin(), first.end(), Saved().begin()));
}

// A byte is damaged behind its back, with the time put back. A save that read the file would
// notice.
TEST_F(PromptCache, ReadsTheFileAgainOnlyIfAnotherProgramChangedIt) {
  Feed(20);
  cache_.Save(session_.cache);
  const auto time = std::filesystem::last_write_time(path_);
  std::fstream(path_).seekp(kHeaderBytes + 30) << "damage";
  std::filesystem::last_write_time(path_, time);
  Feed(1);
  EXPECT_EQ(cache_.Save(session_.cache), kTokenBytes);

  folder_.Write("cache", Bytes(Saved()).first(kHeaderBytes + kTokenBytes));
  EXPECT_EQ(cache_.Save(session_.cache), kHeaderBytes + 21 * kTokenBytes);
  ExpectRestores(cache_, session_);
}

TEST_F(PromptCache, NeverCutsAFileThatAnotherProgramIsReading) {
  Feed(20);
  cache_.Save(session_.cache);
  const UniqueHandle reader(OpenFile(path_));
  ASSERT_TRUE(platform::TryLock(reader.get()));
  session_.Truncate(3);
  cache_.Save(session_.cache);
  std::vector<std::byte> old(kHeaderBytes + 21 * kTokenBytes);
  EXPECT_EQ(platform::Read(reader.get(), old), kHeaderBytes + 20 * kTokenBytes);
  ExpectRestores(cache_, session_);
}

TEST_F(PromptCache, GivesAPromptOnlyTheTokensThatItBeginsWith) {
  Feed(30);
  cache_.Save(session_.cache);
  std::vector<Token> prompt(session_.tokens().begin(), session_.tokens().end());
  prompt[6] ^= 1;
  cache_.Load(session_.cache, prompt);
  Session plain(model_, kOptions);
  plain.Feed(std::span(prompt).first(6));
  EXPECT_EQ(Probe(session_), Probe(plain));

  Session small(model_, {.context = 11, .threads = 1, .kv = KvType::kQ8});
  cache_.Load(small.cache);
  EXPECT_EQ(small.tokens().size(), 11U);
}

TEST_F(PromptCache, KeepsWindowedRowsThatTheSessionHasDropped) {
  const Model model(MakeRelative());
  CacheFile cache(path_, Fingerprint(model.checkpoint()));
  const std::vector<Token> document = SomeTokens(model.shape(), 250);
  Session session(model, kOptions);
  session.Feed(document);
  const std::vector<float> expected = Probe(session);
  cache.Save(session.cache);
  session.Feed(SomeTokens(model.shape(), 260));
  cache.Save(session.cache);
  cache.Load(session.cache, document);
  EXPECT_EQ(Probe(session), expected);
  cache.Load(session.cache,
             std::span(document).first(60));  // These were dropped before the first save.
  EXPECT_TRUE(session.tokens().empty());
}

TEST_F(PromptCache, LoadsWhatPrecedesACutOrADamagedByte) {
  Feed(3);
  cache_.Save(session_.cache);
  const std::vector<std::byte> whole = Saved();
  for (size_t offset = 8; offset < whole.size(); ++offset) {
    const size_t intact = offset < kHeaderBytes ? 0 : (offset - kHeaderBytes) / kTokenBytes;
    std::vector<std::byte> damaged = whole;
    damaged[offset] ^= std::byte{2};
    for (const Bytes bytes : {Bytes(damaged), Bytes(whole).first(offset)}) {
      session_.Truncate(0);
      const std::string fault = cache_.LoadBytes(bytes, session_.cache);
      const bool is_whole_records = bytes.size() == kHeaderBytes + intact * kTokenBytes;
      ASSERT_EQ(fault.empty(), is_whole_records) << offset;
      ASSERT_EQ(session_.tokens().size(), intact) << offset;
    }
  }
  folder_.Write("cache", Bytes(whole).first(whole.size() - 1));
  EXPECT_EQ(cache_.Load(session_.cache), "it is cut short");
  cache_.Save(session_.cache);
  ExpectRestores(cache_, session_);
}

TEST_F(PromptCache, IsStaleForAnotherModelOrKvType) {
  Feed(5);
  cache_.Save(session_.cache);
  Session floats(model_, {.threads = 1, .kv = KvType::kF32});
  EXPECT_EQ(cache_.Load(floats.cache), "it was made with another type of KV cache");

  Checkpoint checkpoint = MakeLlama();
  const_cast<std::byte*>(checkpoint.layers[1][Role::kUp].data)[1234] ^= std::byte{1};
  const Model tuned(std::move(checkpoint));
  Session session(tuned, kOptions);
  EXPECT_EQ(CacheFile(path_, Fingerprint(tuned.checkpoint())).Load(session.cache),
            "it was made with another model");
  EXPECT_TRUE(session.tokens().empty());
}

TEST_F(PromptCache, NeverChangesAnotherKindOfFile) {
  folder_.Write("cache", AsBytes("notes"));
  EXPECT_TRUE(Fails([&] { cache_.Load(session_.cache); }, Fault::kMalformed,
                    {path_, "not a prompt cache"}));
  EXPECT_TRUE(Fails([&] { cache_.Save(session_.cache); }, Fault::kMalformed, {path_}));
  EXPECT_EQ(AsText(Saved()), "notes");
  EXPECT_TRUE(Fails(
      [&] { CacheFile(folder_.path(), Fingerprint(model_.checkpoint())).Save(session_.cache); },
      Fault::kArgument, {"regular file"}));
}

TEST_F(PromptCache, IsOwnerOnly) {
  CacheFile(path_, Fingerprint(model_.checkpoint())).Save(session_.cache);
  EXPECT_EQ(platform::Status(path_).value_or(platform::FileStatus{}).mode, 0600U);
}

// Builds a file from the description in docs/chat.md, so every CPU must read the same bytes.
TEST_F(PromptCache, ReadsAndWritesTheDocumentedFormat) {
  std::string file = "ullm-kv\n";
  uint64_t checksum = 0;
  const auto little = [](uint64_t value, int bytes) {
    std::string text;
    for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> 8 * i);
    return text;
  };
  const auto add = [&](const std::string& record) {
    checksum = XXH64(record.data(), record.size(), checksum);
    file += record + little(checksum, 8);
  };
  add(little(0, 4) + little(2, 4) + little(0, 4) + little(Fingerprint(model_.checkpoint()), 8));
  std::string rows;
  for (uint32_t i = 0; i < 48; ++i) {
    rows += little(std::bit_cast<uint32_t>(static_cast<float>(i)), 4);
  }
  add(little(1, 4) + little(33, 4) + little(0, 4) + little(0, 8) + rows);

  Session session(model_, {.threads = 1, .kv = KvType::kF32});
  ASSERT_EQ(cache_.LoadBytes(AsBytes(file), session.cache), "");
  EXPECT_EQ(session.tokens().front(), 33);
  EXPECT_EQ(Load<float>(session.cache.layer(1).Head(0).keys, kNativeOrder), 24);
  CacheFile(path_, Fingerprint(model_.checkpoint())).Save(session.cache);
  EXPECT_EQ(AsText(Saved()), file);
}

TEST(Fingerprint, FollowsSettingsButNotByteOrder) {
  Checkpoint checkpoint = MakeRandomCheckpoint(
      {{32, 32, 1, 2, 2, 16, 900, 64}, TensorType::kQ5_1, ByteOrder::kLittle, false});
  const uint64_t fingerprint = Fingerprint(checkpoint);
  for (const TensorId slot : TensorsOf(checkpoint)) {
    Matrix& matrix = checkpoint[slot];
    SwapBlocks(matrix.type, {const_cast<std::byte*>(matrix.data), matrix.rows * RowBytes(matrix)});
    matrix.order = ByteOrder::kBig;
  }
  checkpoint.shape.context = 32;
  EXPECT_EQ(Fingerprint(checkpoint), fingerprint);
  checkpoint.rope.base = 500;
  EXPECT_NE(Fingerprint(checkpoint), fingerprint);
}

}  // namespace
}  // namespace ullm
