#include "ullm/model/cache_file.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "ullm/base/bytes.h"
#include "ullm/base/file.h"
#include "ullm/model/fingerprint.h"
#include "ullm/model/hash.h"

namespace ullm {
namespace {

constexpr std::string_view kMagic = "ullm-kv\n";
constexpr uint32_t kVersion = 1;
constexpr ByteOrder kOrder = ByteOrder::kLittle;

// After the magic, a file is a list of records. Each is a RecordHead, any rows, and a checksum.
enum RecordKind : uint32_t {
  kHeader = 0,             // a: the version. b: the KV type. hash: the model's fingerprint.
  kToken = 1,              // a: the token. b: its position. hash: its id.
  kTokenBeforeWindow = 2,  // The same, without rows for the windowed layers.
  kErase = 3,              // a: the index of the first token to remove. b: how many.
};

struct RecordHead {
  uint32_t kind;
  uint32_t a;
  uint32_t b;
  uint64_t hash = 0;
};

constexpr size_t kHeadBytes = 20;
constexpr size_t kChecksumBytes = 8;

// What a file's records come to. The rows are views of the file.
struct Contents {
  CacheLoad result = {CacheState::kLoaded, ""};
  std::vector<SavedToken> tokens;
  size_t records = 0;     // Of tokens, the erased ones included.
  uint64_t checksum = 0;  // Of the last record.
};

// Each checksum is seeded with the one before, so records cannot be lost or mixed unnoticed.
class RecordWriter {
 public:
  RecordWriter(uint64_t checksum, std::function<void(Bytes)> write)
      : checksum_(checksum), write_(std::move(write)) {}

  void Write(const RecordHead& head, Bytes rows = {}) {
    Writer record(kOrder);
    for (const uint32_t field : {head.kind, head.a, head.b}) record.Write(field);
    record.Write(head.hash);
    record.Append(rows);
    checksum_ = Hash(record.bytes(), checksum_);
    record.Write(checksum_);
    write_(record.bytes());
  }

  void WriteTokens(const Session& session, size_t first) {
    const Sequence& sequence = session.sequence();
    const size_t whole = KvCache::RowBytes(session.model().checkpoint(), session.kv_type(), true);
    for (size_t i = first; i < sequence.tokens().size(); ++i) {
      const std::vector<std::byte> rows = sequence.ExportRows(i);
      const auto [position, id] = sequence.origins()[i];
      Write({rows.size() == whole ? kToken : kTokenBeforeWindow,
             static_cast<uint32_t>(sequence.tokens()[i]), position, id},
            rows);
    }
  }

 private:
  uint64_t checksum_;
  std::function<void(Bytes)> write_;
};

RecordHead HeaderOf(const Session& session, uint64_t fingerprint) {
  return {kHeader, kVersion, static_cast<uint32_t>(session.kv_type()), fingerprint};
}

CacheLoad CompareHeaders(const RecordHead& found, const RecordHead& wanted) {
  if (found.kind != kHeader) return {CacheState::kDamaged, "it has no header"};
  if (found.hash != wanted.hash) return {CacheState::kStale, "it was made with another model"};
  if (found.b != wanted.b) return {CacheState::kStale, "it was made with another type of KV cache"};
  return {CacheState::kLoaded, ""};
}

// Returns false if the record is not valid here.
bool Apply(const RecordHead& head, Bytes rows, size_t vocab, std::vector<SavedToken>& tokens) {
  if (head.kind == kErase) {
    if (uint64_t{head.a} + head.b > tokens.size()) return false;
    const auto first = tokens.begin() + static_cast<ptrdiff_t>(head.a);
    tokens.erase(first, first + static_cast<ptrdiff_t>(head.b));
    return true;
  }
  const bool rises = tokens.empty() || head.b > tokens.back().origin.position;
  if (head.kind == kHeader || head.kind > kErase || head.a >= vocab || !rises ||
      head.b > INT32_MAX) {
    return false;
  }
  tokens.push_back({static_cast<Token>(head.a), {head.b, head.hash}, rows});
  return true;
}

Contents Parse(Bytes bytes, const Session& session, uint64_t fingerprint, bool verify_hashes) {
  Contents contents;
  const auto stop = [&](CacheState state, std::string reason) {
    contents.result = {state, std::move(reason)};
    return std::move(contents);
  };
  if (bytes.empty()) return stop(CacheState::kMissing, "");
  Reader reader(bytes, kOrder);
  if (!kMagic.starts_with(reader.TakeText(std::min(kMagic.size(), bytes.size())))) {
    Fail(Fault::kMalformed, "it is not a prompt cache, so it was left as it is");
  }

  const Checkpoint& checkpoint = session.model().checkpoint();
  for (bool is_first = true; is_first || reader.remaining() > 0; is_first = false) {
    if (reader.remaining() < kHeadBytes) return stop(CacheState::kDamaged, "it is cut short");
    const Bytes record = bytes.subspan(reader.offset());
    const RecordHead head = {reader.Read<uint32_t>(), reader.Read<uint32_t>(),
                             reader.Read<uint32_t>(), reader.Read<uint64_t>()};
    if (is_first && head.a != kVersion) {
      return stop(CacheState::kStale, Format("its format is version {}, not {}", head.a, kVersion));
    }
    const bool has_rows = head.kind == kToken || head.kind == kTokenBeforeWindow;
    const size_t size =
        has_rows ? KvCache::RowBytes(checkpoint, session.kv_type(), head.kind == kToken) : 0;
    if (reader.remaining() < size + kChecksumBytes) {
      return stop(CacheState::kDamaged, "it is cut short");
    }
    const Bytes rows = reader.Take(size);
    contents.checksum = Hash(record.first(kHeadBytes + size), contents.checksum);
    if (reader.Read<uint64_t>() != contents.checksum && verify_hashes) {
      return stop(CacheState::kDamaged, "a checksum is wrong");
    }
    if (is_first) {
      contents.result =
          CompareHeaders(head, HeaderOf(session, verify_hashes ? fingerprint : head.hash));
      if (contents.result.state != CacheState::kLoaded) break;
    } else if (!Apply(head, rows, checkpoint.shape.vocab, contents.tokens)) {
      return stop(CacheState::kDamaged, "it has an invalid record");
    }
    contents.records += has_rows ? 1 : 0;
  }
  return contents;
}

Blob MapIfPresent(const std::string& path) {
  const auto status = platform::Status(path);
  if (!status) return {};
  if (status->kind != platform::FileKind::kRegular) {
    Fail(Fault::kArgument, "{}: a prompt cache must be a regular file", path);
  }
  Blob file = LoadFile(path);
  if (file.is_mapping) platform::PrefetchMapping(file.bytes.data(), file.bytes.size());
  return file;
}

// The records that remove what the session lacks. What is left is a prefix of the session.
struct Difference {
  std::vector<RecordHead> erasures;
  size_t kept = 0;
};

Difference Compare(std::span<const SavedToken> saved, const Session& session) {
  const Sequence& sequence = session.sequence();
  const size_t whole = KvCache::RowBytes(session.model().checkpoint(), session.kv_type(), true);
  Difference difference;
  auto& [erasures, kept] = difference;
  for (const SavedToken& token : saved) {
    if (kept < sequence.tokens().size() && token.origin.id == sequence.origins()[kept].id &&
        (token.rows.size() == whole || kept < sequence.cache().window_start())) {
      ++kept;
    } else if (!erasures.empty() && erasures.back().a == kept) {
      ++erasures.back().b;
    } else {
      erasures.push_back({kErase, static_cast<uint32_t>(kept), 1});
    }
  }
  return difference;
}

}  // namespace

CacheFile::CacheFile(std::string path, const Model& model, platform::Permissions permissions)
    : path_(std::move(path)),
      fingerprint_(Fingerprint(model.checkpoint())),
      permissions_(permissions) {}

CacheLoad CacheFile::Load(Session& session, std::optional<std::span<const Token>> prompt) const {
  return LoadBytes(MapIfPresent(path_).bytes, session, prompt);
}

CacheLoad CacheFile::LoadBytes(Bytes bytes, Session& session,
                               std::optional<std::span<const Token>> prompt,
                               bool verify_hashes) const {
  Contents contents =
      InFile(path_, [&] { return Parse(bytes, session, fingerprint_, verify_hashes); });
  std::vector<SavedToken>& tokens = contents.tokens;
  if (tokens.empty() && contents.result.state != CacheState::kLoaded) return contents.result;
  if (prompt) {
    size_t shared = 0;
    while (shared < std::min(tokens.size(), prompt->size()) &&
           tokens[shared].token == (*prompt)[shared] && tokens[shared].origin.position == shared) {
      ++shared;
    }
    tokens.resize(shared);
  }
  session.sequence().Restore(tokens);
  return contents.result;
}

uint64_t CacheFile::Save(const Session& session) const {
  const Blob old = MapIfPresent(path_);
  const Contents contents =
      InFile(path_, [&] { return Parse(old.bytes, session, fingerprint_, true); });
  const Difference difference = Compare(contents.tokens, session);
  uint64_t written = 0;

  // The file only ever grows or is replaced, so another process can keep it mapped.
  const size_t erased = contents.records - difference.kept;
  if (contents.result.state == CacheState::kLoaded && erased <= session.tokens().size()) {
    if (difference.erasures.empty() && difference.kept == session.tokens().size()) return 0;
    const RandomAccessFile file(path_, permissions_);
    if (file.TryLock() && file.Size() == old.bytes.size()) {
      RecordWriter records(contents.checksum, [&](Bytes record) {
        file.WriteAt(old.bytes.size() + written, record);
        written += record.size();
      });
      for (const RecordHead& erasure : difference.erasures) records.Write(erasure);
      records.WriteTokens(session, difference.kept);
      return written;
    }
  }

  OutputFile file(path_, permissions_);
  const auto write = [&](Bytes bytes) {
    file.Write(bytes);
    written += bytes.size();
  };
  write(AsBytes(kMagic));
  RecordWriter records(0, write);
  records.Write(HeaderOf(session, fingerprint_));
  records.WriteTokens(session, 0);
  file.Commit();
  return written;
}

}  // namespace ullm
