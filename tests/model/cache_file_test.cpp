#include "ullm/model/cache_file.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "tests/model/fixtures.h"
#include "tests/support/expect_error.h"
#include "tests/support/files.h"
#include "ullm/model/fingerprint.h"
#include "ullm/model/hash.h"
#include "ullm/tensor/type.h"

namespace ullm {
namespace {

constexpr SessionOptions kOptions = {.threads = 1, .kv = KvType::kQ8};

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

  static void ExpectRestores(const CacheFile& cache, Session& session) {
    Session loaded(
        session.model(),
        {.context = 500, .threads = 1, .kernels = &session.kernels(), .kv = session.kv_type()});
    EXPECT_EQ(cache.Load(loaded).state, CacheState::kLoaded);
    EXPECT_TRUE(std::ranges::equal(loaded.tokens(), session.tokens()));
    EXPECT_EQ(Probe(loaded), Probe(session));
  }

  const TemporaryFolder folder_;
  const std::string path_ = folder_.Path("cache");
  const Model model_{MakeLlama()};
  const CacheFile cache_{path_, model_};
  Session session_{model_, kOptions};
};

TEST_F(PromptCache, RestoresTheSameBitsThroughAnyEdits) {
  for (const bool windowed : {false, true}) {
    const Model model(windowed ? MakeRelative() : MakeLlama());
    const CacheFile cache(path_, model);
    ForEachCache([&](const SessionOptions& options) {
      Session session(model, options);
      Noise noise(windowed ? 1 : 2);
      session.Feed(SomeTokens(model.shape(), windowed ? 240 : 20));
      for (int edit = 0; edit < 9; ++edit) {
        const size_t size = session.tokens().size();
        if (edit % 3 == 0) session.Feed(SomeTokens(model.shape(), 1 + noise.Below(30)));
        if (edit % 3 == 1) session.Truncate(size - noise.Below(9));
        if (edit % 3 == 2) session.Discard(noise.Below(5), noise.Below(9));
        cache.Save(session);
        ExpectRestores(cache, session);
      }
    });
  }
}

TEST_F(PromptCache, WritesOnlyWhatIsNew) {
  EXPECT_EQ(cache_.Load(session_).state, CacheState::kMissing);
  Feed(40);
  EXPECT_EQ(cache_.Save(session_), kHeaderBytes + 40 * kTokenBytes);
  const std::vector<std::byte> first = Saved();
  EXPECT_EQ(cache_.Save(session_), 0U);
  Feed(3);
  EXPECT_EQ(cache_.Save(session_), 3 * kTokenBytes);
  session_.Truncate(41);
  session_.Discard(4, 10);
  Feed(5);
  EXPECT_EQ(cache_.Save(session_), 2 * kRecordBytes + 5 * kTokenBytes);
  EXPECT_TRUE(std::equal(first.begin(), first.end(), Saved().begin()));
}

TEST_F(PromptCache, StaysSmallAndUnroundedThroughManyRuns) {
  Feed(20);
  for (int run = 0; run < 30; ++run) {
    cache_.Save(session_);
    Session resumed(model_, kOptions);
    cache_.Load(resumed);
    for (Session* session : {&session_, &resumed}) {
      session->Feed(SomeTokens(model_.shape(), 6));
      session->Discard(4, 6);
    }
    cache_.Save(resumed);
    ASSERT_LT(Saved().size(), 45 * kTokenBytes);
    ExpectRestores(cache_, session_);
  }
}

TEST_F(PromptCache, GivesAPromptOnlyTheExactTokensThatItBeginsWith) {
  Feed(30);
  session_.Discard(8, 5);
  cache_.Save(session_);
  std::vector<Token> prompt(session_.tokens().begin(), session_.tokens().end());
  cache_.Load(session_, prompt);
  EXPECT_EQ(session_.tokens().size(), 8U);
  prompt[6] ^= 1;
  cache_.Load(session_, prompt);
  Session plain(model_, kOptions);
  plain.Feed(std::span(prompt).first(6));
  EXPECT_EQ(Probe(session_), Probe(plain));

  Session small(model_, {.context = 11, .threads = 1, .kv = KvType::kQ8});
  cache_.Load(small);
  EXPECT_EQ(small.tokens().size(), 11U);
}

TEST_F(PromptCache, KeepsWindowedRowsThatTheSessionHasDropped) {
  const Model model(MakeRelative());
  const CacheFile cache(path_, model);
  const std::vector<Token> document = SomeTokens(model.shape(), 250);
  Session session(model, kOptions);
  session.Feed(document);
  const std::vector<float> expected = Probe(session);
  cache.Save(session);
  session.Feed(SomeTokens(model.shape(), 260));
  cache.Save(session);
  cache.Load(session, document);
  EXPECT_EQ(Probe(session), expected);
  cache.Load(session, std::span(document).first(60));  // These were dropped before the first save.
  EXPECT_TRUE(session.tokens().empty());
}

TEST_F(PromptCache, LoadsWhatPrecedesACutOrADamagedByte) {
  Feed(3);
  cache_.Save(session_);
  const std::vector<std::byte> whole = Saved();
  for (size_t offset = 8; offset < whole.size(); ++offset) {
    const size_t intact = offset < kHeaderBytes ? 0 : (offset - kHeaderBytes) / kTokenBytes;
    std::vector<std::byte> damaged = whole;
    damaged[offset] ^= std::byte{2};
    for (const Bytes bytes : {Bytes(damaged), Bytes(whole).first(offset)}) {
      session_.Truncate(0);
      const CacheLoad result = cache_.LoadBytes(bytes, session_);
      const bool is_whole_records = bytes.size() == kHeaderBytes + intact * kTokenBytes;
      ASSERT_EQ(result.reason.empty(), is_whole_records) << offset;
      ASSERT_EQ(session_.tokens().size(), intact) << offset;
    }
  }
  folder_.Write("cache", Bytes(whole).first(whole.size() - 1));
  EXPECT_EQ(cache_.Load(session_).state, CacheState::kDamaged);
  cache_.Save(session_);
  ExpectRestores(cache_, session_);
}

TEST_F(PromptCache, IsStaleForAnotherModelOrKvType) {
  Feed(5);
  cache_.Save(session_);
  Session floats(model_, {.threads = 1, .kv = KvType::kF32});
  EXPECT_EQ(cache_.Load(floats).state, CacheState::kStale);

  Checkpoint checkpoint = MakeLlama();
  const_cast<std::byte*>(checkpoint.layers[1].up.data)[1234] ^= std::byte{1};
  const Model tuned(std::move(checkpoint));
  Session session(tuned, kOptions);
  EXPECT_EQ(CacheFile(path_, tuned).Load(session).state, CacheState::kStale);
  EXPECT_TRUE(session.tokens().empty());
}

TEST_F(PromptCache, NeverChangesAnotherKindOfFile) {
  folder_.Write("cache", AsBytes("notes"));
  EXPECT_TRUE(
      Fails([&] { cache_.Load(session_); }, Fault::kMalformed, {path_, "not a prompt cache"}));
  EXPECT_TRUE(Fails([&] { cache_.Save(session_); }, Fault::kMalformed, {path_}));
  EXPECT_EQ(AsText(Saved()), "notes");
  EXPECT_TRUE(Fails([&] { CacheFile(folder_.path(), model_).Save(session_); }, Fault::kArgument,
                    {"regular file"}));
}

TEST_F(PromptCache, CanBeOwnerOnly) {
  CacheFile(path_, model_, platform::Permissions::kOwnerOnly).Save(session_);
  EXPECT_EQ(platform::Status(path_).value_or(platform::FileStatus{}).mode, 0600U);
}

// Builds a file from the description in docs/cache.md, so every CPU must read the same bytes.
TEST_F(PromptCache, ReadsAndWritesTheDocumentedFormat) {
  std::string file = "ullm-kv\n";
  uint64_t checksum = 0;
  const auto little = [](uint64_t value, int bytes) {
    std::string text;
    for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> 8 * i);
    return text;
  };
  const auto add = [&](const std::string& record) {
    checksum = Hash(AsBytes(record), checksum);
    file += record + little(checksum, 8);
  };
  add(little(0, 4) + little(1, 4) + little(0, 4) + little(Fingerprint(model_.checkpoint()), 8));
  std::string rows;
  for (uint32_t i = 0; i < 48; ++i) {
    rows += little(std::bit_cast<uint32_t>(static_cast<float>(i)), 4);
  }
  add(little(1, 4) + little(33, 4) + little(0, 4) + little(99, 8) + rows);

  Session session(model_, {.threads = 1, .kv = KvType::kF32});
  ASSERT_EQ(cache_.LoadBytes(AsBytes(file), session).state, CacheState::kLoaded);
  EXPECT_EQ(session.tokens().front(), 33);
  std::vector<float> key(6);
  LoadKey(session.sequence().cache().layer(1).Head(0), 0, key.data());
  EXPECT_EQ(key, (std::vector<float>{24, 25, 26, 27, 28, 29}));
  cache_.Save(session);
  EXPECT_EQ(AsText(Saved()), file);
}

TEST(Fingerprint, FollowsSettingsButNotByteOrder) {
  Checkpoint checkpoint = MakeRandomCheckpoint(
      {{32, 32, 1, 2, 2, 16, 900, 64}, TensorType::kQ5_1, ByteOrder::kLittle, false});
  const uint64_t fingerprint = Fingerprint(checkpoint);
  for (const TensorId slot : TensorsOf(checkpoint)) {
    Matrix& matrix = WeightsOf(checkpoint, slot);
    SwapBlocks(matrix.type, {const_cast<std::byte*>(matrix.data), matrix.rows * RowBytes(matrix)});
    matrix.order = ByteOrder::kBig;
  }
  checkpoint.shape.context = 32;
  EXPECT_EQ(Fingerprint(checkpoint), fingerprint);
  checkpoint.rope.base = 500;
  EXPECT_NE(Fingerprint(checkpoint), fingerprint);
  EXPECT_EQ(Hash(Bytes(), 0), 0xef46db3751d8e999U);  // XXH64's published value.
}

}  // namespace
}  // namespace ullm
