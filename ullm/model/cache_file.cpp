#include "ullm/model/cache_file.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>

#include "ullm/base/bytes.h"
#include "ullm/base/file.h"
#include "ullm/formats/checkpoint.h"
#include "ullm/tensor/type.h"

namespace ullm {
namespace {

constexpr uint32_t kVersion = 2;
constexpr ByteOrder kOrder = ByteOrder::kLittle;
constexpr auto kPrivate = platform::Permissions::kOwnerOnly;

// XXH64 gives the same result on every CPU. A hash is continued by passing it as the seed.
uint64_t Hash(Bytes bytes, uint64_t seed) { return XXH64(bytes.data(), bytes.size(), seed); }

class Hasher {
 public:
  uint64_t hash() const { return hash_; }

  template <class... Integers>
  void AddIntegers(Integers... integers) {
    for (const uint64_t integer : {static_cast<uint64_t>(integers)...}) {
      std::array<std::byte, sizeof integer> bytes{};
      Store(bytes.data(), integer, kOrder);
      hash_ = Hash(bytes, hash_);
    }
  }

  void AddFloats(const std::vector<float>& floats) {
    for (const float value : floats) AddIntegers(std::bit_cast<uint32_t>(value));
  }

  void AddMatrix(const Matrix& matrix) {
    const TypeInfo& info = InfoOf(matrix.type);
    hash_ = Hash(AsBytes(info.name), hash_);
    AddBlocks(matrix.type, matrix.order, {matrix.data, matrix.rows * RowBytes(matrix)});
    if (matrix.type != TensorType::kInt8) return;
    const size_t scales =
        static_cast<size_t>(StorageBytes(matrix)) - matrix.rows * RowBytes(matrix);
    AddBlocks(TensorType::kF32, matrix.order, {matrix.scales, scales});
  }

 private:
  // In little-endian order, by pieces that stay in the L1 cache while they are swapped.
  void AddBlocks(TensorType type, ByteOrder order, Bytes blocks) {
    constexpr size_t kPieceBytes = 16 << 10;
    const size_t step = kPieceBytes - kPieceBytes % InfoOf(type).block_bytes;
    for (size_t done = 0; done < blocks.size(); done += step) {
      Bytes piece = blocks.subspan(done, std::min(step, blocks.size() - done));
      if (order == ByteOrder::kBig) {
        swapped_.assign(piece.begin(), piece.end());
        SwapBlocks(type, swapped_);
        piece = swapped_;
      }
      hash_ = Hash(piece, hash_);
    }
  }

  uint64_t hash_ = 0;
  std::vector<std::byte> swapped_;
};

// After the magic, a file is a list of records. Each is a RecordHead, any rows, and a checksum that
// is seeded with the one before, so records cannot be lost or mixed unnoticed.
enum RecordKind : uint32_t {
  kHeader = 0,             // a: the version. b: the KV type. hash: the model's fingerprint.
  kToken = 1,              // a: the token. b: its position.
  kTokenBeforeWindow = 2,  // The same, without rows for the windowed layers.
  kErase = 3,              // Version 1 only. a: the first token to remove. b: how many.
};

struct RecordHead {
  uint32_t kind;
  uint32_t a;
  uint32_t b;
  uint64_t hash = 0;
};

constexpr size_t kHeadBytes = 20;
constexpr size_t kChecksumBytes = 8;

struct SavedToken {
  Token token;
  uint32_t position;
  Bytes rows;
};

// Returns false if the record is not valid here.
bool Apply(const RecordHead& head, Bytes rows, size_t vocab, std::vector<SavedToken>& tokens) {
  if (head.kind == kErase && uint64_t{head.a} + head.b <= tokens.size()) {
    const auto first = tokens.begin() + static_cast<ptrdiff_t>(head.a);
    tokens.erase(first, first + static_cast<ptrdiff_t>(head.b));
    return true;
  }
  if ((head.kind != kToken && head.kind != kTokenBeforeWindow) || head.a >= vocab) return false;
  tokens.push_back({static_cast<Token>(head.a), head.b, rows});
  return true;
}

CacheLoad CheckHeader(const RecordHead& head, uint64_t fingerprint, KvType type) {
  if (head.kind != kHeader) return {CacheState::kDamaged, "it has no header"};
  if (head.hash != fingerprint) return {CacheState::kStale, "it was made with another model"};
  if (head.b != static_cast<uint32_t>(type)) {
    return {CacheState::kStale, "it was made with another type of KV cache"};
  }
  return {CacheState::kLoaded, ""};
}

}  // namespace

uint64_t Fingerprint(const Checkpoint& checkpoint) {
  const Shape& shape = checkpoint.shape;
  const Scales& scales = checkpoint.scales;
  Hasher hasher;
  hasher.AddIntegers(shape.dim, shape.hidden, shape.layers, shape.heads, shape.kv_heads,
                     shape.head_size, shape.vocab, checkpoint.rope.pairing, checkpoint.activation);
  hasher.AddFloats({checkpoint.norm_epsilon, checkpoint.gain_offset, scales.embedding,
                    scales.attention.value_or(0), scales.residual, scales.logit_divisor});
  for (const Rope* rope : {&checkpoint.rope, &checkpoint.local_rope}) {
    hasher.AddFloats({rope->base, rope->linear_factor});
    hasher.AddFloats(rope->divisors);
  }
  for (const LayerWeights& layer : checkpoint.layers) {
    hasher.AddIntegers(layer.config.rope, layer.config.window);
  }
  for (const TensorId slot : TensorsOf(checkpoint)) hasher.AddMatrix(WeightsOf(checkpoint, slot));
  return hasher.hash();
}

// Calls work(bytes) with the whole file, or with none if it is missing.
template <class Work>
auto CacheFile::WithContents(const Work& work) {
  status_ = platform::Status(path_);
  if (!status_) return work(Bytes());
  if (status_->kind != platform::FileKind::kRegular) {
    Fail(Fault::kArgument, "{}: a prompt cache must be a regular file", path_);
  }
  // A save cuts the file only while it has the lock, so it is safe to map with the lock held.
  const UniqueHandle lock(OpenFile(path_));
  const Blob file = LoadFile(path_, platform::TryLock(lock.get()) ? Access::kMap : Access::kRead);
  if (file.is_mapping) platform::PrefetchMapping(file.bytes.data(), file.bytes.size());
  return work(file.bytes);
}

// Fills tokens_, boundaries_ and `rows` from the records before any damage.
CacheLoad CacheFile::Parse(Bytes bytes, const KvCache& cache, bool verify_hashes,
                           std::vector<Bytes>& rows) {
  type_ = cache.type();
  tokens_.clear();
  boundaries_.clear();
  if (bytes.empty()) return {CacheState::kMissing, ""};
  Reader reader(bytes, kOrder);
  if (!kCacheMagic.starts_with(reader.TakeText(std::min(kCacheMagic.size(), bytes.size())))) {
    status_.reset();
    Fail(Fault::kMalformed, "{}: it is not a prompt cache, so it was left as it is", path_);
  }

  std::vector<SavedToken> saved;
  uint32_t version = 0;
  const auto read_record = [&]() -> CacheLoad {
    if (reader.remaining() < kHeadBytes) return {CacheState::kDamaged, "it is cut short"};
    const Bytes record = bytes.subspan(reader.offset());
    const RecordHead head = {reader.Read<uint32_t>(), reader.Read<uint32_t>(),
                             reader.Read<uint32_t>(), reader.Read<uint64_t>()};
    const bool is_first = boundaries_.empty();
    if (is_first) version = head.a;
    if (version == 0 || version > kVersion) {
      return {CacheState::kStale, Format("its format is version {}, not {}", version, kVersion)};
    }
    const bool has_rows = head.kind == kToken || head.kind == kTokenBeforeWindow;
    const size_t size = has_rows ? cache.RowBytes(head.kind == kToken) : 0;
    if (reader.remaining() < size + kChecksumBytes) {
      return {CacheState::kDamaged, "it is cut short"};
    }
    const Bytes own_rows = reader.Take(size);
    const uint64_t checksum =
        Hash(record.first(kHeadBytes + size), is_first ? 0 : boundaries_.back().checksum);
    if (reader.Read<uint64_t>() != checksum && verify_hashes) {
      return {CacheState::kDamaged, "a checksum is wrong"};
    }
    boundaries_.push_back({reader.offset(), checksum, head.kind == kToken});
    if (is_first) return CheckHeader(head, verify_hashes ? fingerprint_ : head.hash, cache.type());
    if (Apply(head, own_rows, cache.checkpoint().shape.vocab, saved)) {
      return {CacheState::kLoaded, ""};
    }
    return {CacheState::kDamaged, "it has an invalid record"};
  };
  CacheLoad result = read_record();
  while (result.state == CacheState::kLoaded && reader.remaining() > 0) result = read_record();

  // Version 1 kept tokens after a gap. They attended to others that are gone, so they are not used.
  for (size_t i = 0; i < saved.size() && saved[i].position == i; ++i) {
    tokens_.push_back(saved[i].token);
    rows.push_back(saved[i].rows);
  }
  const bool is_plain = version == kVersion && boundaries_.size() == tokens_.size() + 1;
  if (result.state != CacheState::kLoaded || !is_plain) boundaries_.clear();
  return result;
}

CacheLoad CacheFile::Load(KvCache& cache, std::optional<std::span<const Token>> prompt) {
  return WithContents([&](Bytes bytes) { return LoadBytes(bytes, cache, prompt); });
}

CacheLoad CacheFile::LoadBytes(Bytes bytes, KvCache& cache,
                               std::optional<std::span<const Token>> prompt, bool verify_hashes) {
  std::vector<Bytes> rows;
  CacheLoad result = Parse(bytes, cache, verify_hashes, rows);
  if (tokens_.empty() && result.state != CacheState::kLoaded) return result;
  const size_t count = prompt ? SharedPrefix(tokens_, *prompt) : tokens_.size();
  cache.Import(std::span(tokens_).first(count), rows);
  return result;
}

// Writes what follows the last boundary: the header if there is none, and then the tokens.
template <class Write>
void CacheFile::AppendRecords(const KvCache& cache, const Write& write) {
  const auto append = [&](const RecordHead& head, Bytes rows) {
    const Boundary last =
        boundaries_.empty() ? Boundary{kCacheMagic.size(), 0, false} : boundaries_.back();
    Writer record(kOrder);
    for (const uint32_t field : {head.kind, head.a, head.b}) record.Write(field);
    record.Write(head.hash);
    record.Append(rows);
    const uint64_t checksum = Hash(record.bytes(), last.checksum);
    record.Write(checksum);
    write(last.offset, record.bytes());
    boundaries_.push_back({last.offset + record.bytes().size(), checksum, head.kind == kToken});
  };
  if (boundaries_.empty()) {
    append({kHeader, kVersion, static_cast<uint32_t>(cache.type()), fingerprint_}, {});
  }
  for (size_t i = boundaries_.size() - 1; i < cache.size(); ++i) {
    append({i < cache.window_start() ? kTokenBeforeWindow : kToken,
            static_cast<uint32_t>(cache.tokens()[i]), static_cast<uint32_t>(i)},
           cache.ExportRows(i));
  }
  tokens_.assign(cache.tokens().begin(), cache.tokens().end());
}

uint64_t CacheFile::Save(const KvCache& cache) {
  if (cache.type() != type_ || !IsUnchanged(path_, status_)) {
    std::vector<Bytes> rows;
    WithContents([&](Bytes bytes) { return Parse(bytes, cache, true, rows); });
  }
  if (!boundaries_.empty()) {
    const size_t shared = SharedPrefix(tokens_, cache.tokens());
    size_t kept = std::min(shared, cache.window_start());
    while (kept < shared && boundaries_[kept + 1].has_windows) ++kept;
    if (kept == tokens_.size() && kept == cache.size()) return 0;

    const RandomAccessFile file(path_, kPrivate);
    if (file.TryLock() && IsUnchanged(path_, status_)) {
      status_.reset();  // If a write fails, the next save reads the file again.
      boundaries_.resize(kept + 1);
      file.Truncate(boundaries_.back().offset);
      AppendRecords(cache, [&](uint64_t offset, Bytes bytes) { file.WriteAt(offset, bytes); });
      status_ = platform::Status(path_);
      return boundaries_.back().offset - boundaries_[kept].offset;
    }
  }

  status_.reset();
  boundaries_.clear();
  OutputFile file(path_, kPrivate);
  file.Write(AsBytes(kCacheMagic));
  AppendRecords(cache, [&](uint64_t, Bytes bytes) { file.Write(bytes); });
  file.Commit();
  status_ = platform::Status(path_);
  return boundaries_.back().offset;
}

}  // namespace ullm
