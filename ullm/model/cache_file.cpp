// The prompt cache: a KvCache in a file.
#include "ullm/model/kv_cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/endian/arithmetic.hpp>

#include "ullm/base/file.h"

namespace ullm {
namespace {

constexpr uint32_t kVersion = 2;
constexpr ByteOrder kOrder = ByteOrder::kLittle;
constexpr auto kPrivate = platform::Permissions::kOwnerOnly;

// XXH64 gives the same result on every CPU. A hash is continued by passing it as the seed.
uint64_t Hash(Bytes bytes, uint64_t seed) { return XXH64(bytes.data(), bytes.size(), seed); }

// In little-endian order, by pieces that stay in the L1 cache while they are swapped.
uint64_t HashBlocks(TensorType type, ByteOrder order, Bytes blocks, uint64_t hash) {
  constexpr size_t kPieceBytes = 16 << 10;
  const size_t step = kPieceBytes - kPieceBytes % InfoOf(type).block_bytes;
  std::vector<std::byte> swapped;
  for (size_t done = 0; done < blocks.size(); done += step) {
    const Bytes piece = blocks.subspan(done, std::min(step, blocks.size() - done));
    if (order == ByteOrder::kBig) swapped.assign(piece.begin(), piece.end());
    SwapBlocks(type, swapped);
    hash = Hash(order == ByteOrder::kBig ? Bytes(swapped) : piece, hash);
  }
  return hash;
}

// After the magic, a file is a list of records. Each is a kind, a, b, a hash, any rows, and a
// checksum that is seeded with the one before, so records cannot be lost or mixed unnoticed.
enum RecordKind : uint32_t {
  kHeader = 0,             // a: the version. b: the KV type. hash: the model's fingerprint.
  kToken = 1,              // a: the token. b: its position.
  kTokenBeforeWindow = 2,  // The same, without rows for the windowed layers.
  kErase = 3,              // Version 1 only. a: the first token to remove. b: how many.
};

constexpr size_t kHeadBytes = 20;
constexpr size_t kChecksumBytes = 8;

}  // namespace

uint64_t Fingerprint(const Checkpoint& checkpoint) {
  const Shape& shape = checkpoint.shape;
  const Scales& scales = checkpoint.scales;
  uint64_t hash = 0;
  const auto add_integers = [&](auto... integers) {
    for (const boost::endian::little_uint64_t integer : {static_cast<uint64_t>(integers)...}) {
      hash = XXH64(&integer, sizeof integer, hash);
    }
  };
  const auto add_floats = [&](const std::vector<float>& floats) {
    for (const float value : floats) add_integers(std::bit_cast<uint32_t>(value));
  };
  add_integers(shape.dim, shape.hidden, shape.layers, shape.heads, shape.kv_heads, shape.head_size,
               shape.vocab, checkpoint.rope.pairing, checkpoint.activation);
  add_floats({checkpoint.norm_epsilon, checkpoint.gain_offset, scales.embedding,
              scales.attention.value_or(0), scales.residual, scales.logit_divisor});
  for (const Rope* rope : {&checkpoint.rope, &checkpoint.local_rope}) {
    add_floats({rope->base, rope->linear_factor});
    add_floats(rope->divisors);
  }
  for (const LayerWeights& layer : checkpoint.layers) {
    add_integers(layer.config.rope, layer.config.window);
  }
  for (const TensorId id : TensorsOf(checkpoint)) {
    const Matrix& matrix = checkpoint[id];
    const size_t bytes = matrix.rows * RowBytes(matrix);
    hash = Hash(AsBytes(InfoOf(matrix.type).name), hash);
    hash = HashBlocks(matrix.type, matrix.order, {matrix.data, bytes}, hash);
    hash = HashBlocks(TensorType::kF32, matrix.order,
                      {matrix.scales, CheckedSize(StorageBytes(matrix) - bytes)}, hash);
  }
  return hash;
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
std::string CacheFile::Parse(Bytes bytes, const KvCache& cache, bool verify_hashes,
                             std::vector<Bytes>& rows) {
  type_ = cache.type();
  tokens_.clear();
  boundaries_.clear();
  if (bytes.empty()) return "";
  Reader reader(bytes, kOrder);
  if (!kCacheMagic.starts_with(reader.TakeText(std::min(kCacheMagic.size(), bytes.size())))) {
    status_.reset();
    Fail(Fault::kMalformed, "{}: it is not a prompt cache, so it was left as it is", path_);
  }

  uint32_t version = 0;
  const auto read_record = [&]() -> std::string {
    if (reader.remaining() < kHeadBytes) return "it is cut short";
    const Bytes record = bytes.subspan(reader.offset());
    const auto [kind, a, b] =
        std::array{reader.Read<uint32_t>(), reader.Read<uint32_t>(), reader.Read<uint32_t>()};
    const auto fingerprint = reader.Read<uint64_t>();
    const bool is_first = boundaries_.empty();
    if (is_first) version = a;
    if (version == 0 || version > kVersion) {
      return Format("its format is version {}, not {}", version, kVersion);
    }
    const bool is_token = kind == kToken || kind == kTokenBeforeWindow;
    const size_t size = is_token ? cache.RowBytes(kind == kToken) : 0;
    if (reader.remaining() < size + kChecksumBytes) return "it is cut short";
    const Bytes own_rows = reader.Take(size);
    const uint64_t checksum =
        Hash(record.first(kHeadBytes + size), is_first ? 0 : boundaries_.back().checksum);
    if (reader.Read<uint64_t>() != checksum && verify_hashes) return "a checksum is wrong";
    boundaries_.push_back({reader.offset(), checksum, kind == kToken});
    if (is_first) {
      if (kind != kHeader) return "it has no header";
      if (fingerprint != fingerprint_ && verify_hashes) return "it was made with another model";
      return b == static_cast<uint32_t>(type_) ? "" : "it was made with another type of KV cache";
    }
    if (is_token ? a >= cache.checkpoint().shape.vocab : kind != kErase) {
      return "it has an invalid record";
    }
    // Version 1 kept tokens after a gap. They attended to others that are gone, so they are not
    // used.
    if (!is_token) tokens_.resize(std::min<size_t>(tokens_.size(), a));
    rows.resize(tokens_.size());
    if (is_token && b == tokens_.size()) {
      tokens_.push_back(static_cast<Token>(a));
      rows.push_back(own_rows);
    }
    return "";
  };
  std::string fault = read_record();
  while (fault.empty() && reader.remaining() > 0) fault = read_record();
  if (!fault.empty() || version != kVersion || boundaries_.size() != tokens_.size() + 1) {
    boundaries_.clear();
  }
  return fault;
}

std::string CacheFile::Load(KvCache& cache, std::optional<std::span<const Token>> prompt) {
  return WithContents([&](Bytes bytes) { return LoadBytes(bytes, cache, prompt); });
}

std::string CacheFile::LoadBytes(Bytes bytes, KvCache& cache,
                                 std::optional<std::span<const Token>> prompt, bool verify_hashes) {
  std::vector<Bytes> rows;
  std::string fault = Parse(bytes, cache, verify_hashes, rows);
  if (tokens_.empty() && (bytes.empty() || !fault.empty())) return fault;
  const size_t count = prompt ? SharedPrefix(tokens_, *prompt) : tokens_.size();
  cache.Import(std::span(tokens_).first(count), rows);
  return fault;
}

// Writes what follows the last boundary: the header if there is none, and then the tokens.
template <class Write>
void CacheFile::AppendRecords(const KvCache& cache, const Write& write) {
  const auto append = [&](std::array<size_t, 3> fields, Bytes rows) {
    const Boundary last =
        boundaries_.empty() ? Boundary{kCacheMagic.size(), 0, false} : boundaries_.back();
    Writer record(kOrder);
    for (const size_t field : fields) record.Write(static_cast<uint32_t>(field));
    record.Write(fields[0] == kHeader ? fingerprint_ : 0);
    record.Append(rows);
    const uint64_t checksum = Hash(record.bytes(), last.checksum);
    record.Write(checksum);
    write(record.bytes());
    boundaries_.push_back({last.offset + record.bytes().size(), checksum, fields[0] == kToken});
  };
  if (boundaries_.empty()) append({kHeader, kVersion, static_cast<size_t>(cache.type())}, {});
  for (size_t i = boundaries_.size() - 1; i < cache.size(); ++i) {
    const RecordKind kind = i < cache.window_start() ? kTokenBeforeWindow : kToken;
    append({kind, static_cast<size_t>(cache.tokens()[i]), i}, cache.ExportRows(i));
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

    const UniqueHandle file(Attempt(path_, "open", [&] {
      return platform::Open(path_, platform::OpenMode::kAppend, kPrivate);
    }));
    if (platform::TryLock(file.get()) && IsUnchanged(path_, status_)) {
      status_.reset();  // If a write fails, the next save reads the file again.
      boundaries_.resize(kept + 1);
      Attempt(path_, "write", [&] {
        platform::Truncate(file.get(), boundaries_.back().offset);
        AppendRecords(cache, [&](Bytes bytes) { platform::WriteAll(file.get(), bytes); });
      });
      status_ = platform::Status(path_);
      return boundaries_.back().offset - boundaries_[kept].offset;
    }
  }

  status_.reset();
  boundaries_.clear();
  OutputFile file(path_, kPrivate);
  file.Write(AsBytes(kCacheMagic));
  AppendRecords(cache, [&](Bytes bytes) { file.Write(bytes); });
  file.Commit();
  status_ = platform::Status(path_);
  return boundaries_.back().offset;
}

}  // namespace ullm
