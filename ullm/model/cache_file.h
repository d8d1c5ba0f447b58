// The prompt cache: a KvCache in a file. docs/chat.md has its format.
#ifndef ULLM_MODEL_CACHE_FILE_H_
#define ULLM_MODEL_CACHE_FILE_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "platform/platform.h"
#include "ullm/model/kv_cache.h"

namespace ullm {

inline constexpr std::string_view kCacheMagic = "ullm-kv\n";

// A hash of every weight, and of every setting that the forward pass reads. It does not depend on
// the byte order of the CPU or of the model's files. It reads the weights once, as a token does.
uint64_t Fingerprint(const Checkpoint& checkpoint);

enum class CacheState : uint8_t {
  kLoaded,
  kMissing,  // Or empty.
  kStale,    // Sound, but of another model, KV type or format version.
  kDamaged,  // The tokens before the damage are still loaded.
};

struct CacheLoad {
  CacheState state;
  std::string reason;  // For kStale and kDamaged: "it is cut short". It does not name the file.
};

// A file that exists but is not a prompt cache is an Error for both Load and Save, and is never
// changed. Errors name the file. A new file is private, since it holds the user's text.
class CacheFile {
 public:
  // `fingerprint` is that of the caches' model.
  CacheFile(std::string path, uint64_t fingerprint)
      : path_(std::move(path)), fingerprint_(fingerprint) {}

  // Replaces the cache's tokens by the file's, as far as they fit. Given a prompt, it loads only
  // those that the prompt begins with. A missing or stale file leaves the cache as it is.
  CacheLoad Load(KvCache& cache, std::optional<std::span<const Token>> prompt = {});

  // Load, from a file's bytes. A fuzzer ignores the checksums and the fingerprint, to get past
  // them.
  CacheLoad LoadBytes(Bytes bytes, KvCache& cache,
                      std::optional<std::span<const Token>> prompt = {}, bool verify_hashes = true);

  // Makes the file hold the cache's tokens and no others. It cuts the file where the two differ
  // and appends the rest, and reads the file first only if something else has changed it. Returns
  // the number of bytes written.
  uint64_t Save(const KvCache& cache);

 private:
  // The end of a record. A file can be cut there and continued.
  struct Boundary {
    uint64_t offset;
    uint64_t checksum;
    bool has_windows;
  };

  template <class Work>
  auto WithContents(const Work& work);
  CacheLoad Parse(Bytes bytes, const KvCache& cache, bool verify_hashes, std::vector<Bytes>& rows);
  template <class Write>
  void AppendRecords(const KvCache& cache, const Write& write);

  std::string path_;
  uint64_t fingerprint_;

  // The file as it was last read or written here.
  std::optional<platform::FileStatus> status_;
  KvType type_ = KvType::kF32;
  std::vector<Token> tokens_;
  std::vector<Boundary> boundaries_;  // Of the header and of each token. Empty: replace the file.
};

}  // namespace ullm

#endif  // ULLM_MODEL_CACHE_FILE_H_
