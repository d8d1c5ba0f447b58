// The prompt cache: a session's tokens, keys and values in a file. docs/cache.md has its format.
#ifndef ULLM_MODEL_CACHE_FILE_H_
#define ULLM_MODEL_CACHE_FILE_H_

#include <optional>
#include <span>
#include <string>

#include "platform/platform.h"
#include "ullm/model/session.h"

namespace ullm {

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
// changed. Errors name the file.
class CacheFile {
 public:
  // Computes the model's fingerprint, which takes about as long as writing a few tokens. Sessions
  // must be of this model. `permissions` applies to a new file.
  CacheFile(std::string path, const Model& model,
            platform::Permissions permissions = platform::Permissions::kDefault);

  const std::string& path() const { return path_; }

  // Replaces the session's tokens by the file's, as far as they fit. Given a prompt, it loads only
  // the exact tokens that the prompt begins with. A missing or stale file leaves the session as it
  // is.
  CacheLoad Load(Session& session, std::optional<std::span<const Token>> prompt = {}) const;

  // Load, from a file's bytes. A fuzzer ignores the checksums and the fingerprint, to get past
  // them.
  CacheLoad LoadBytes(Bytes bytes, Session& session,
                      std::optional<std::span<const Token>> prompt = {},
                      bool verify_hashes = true) const;

  // Makes the file hold the session, by appending what it lacks. A file that is stale, damaged or
  // mostly unused is replaced. Returns the number of bytes written.
  uint64_t Save(const Session& session) const;

 private:
  std::string path_;
  uint64_t fingerprint_;
  platform::Permissions permissions_;
};

}  // namespace ullm

#endif  // ULLM_MODEL_CACHE_FILE_H_
