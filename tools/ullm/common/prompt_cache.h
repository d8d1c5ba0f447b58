#ifndef TOOLS_ULLM_COMMON_PROMPT_CACHE_H_
#define TOOLS_ULLM_COMMON_PROMPT_CACHE_H_

#include <optional>
#include <span>
#include <string>
#include <utility>

#include "ullm/model/cache_file.h"

namespace ullm::cli {

// A session's CacheFile, with notices for the user. With an empty path it does nothing.
class PromptCache {
 public:
  // An `automatic` cache is one that the user did not name. It is private, and a failure only turns
  // it off. `session` must outlive this.
  PromptCache(Session& session, std::string path, bool automatic = false)
      : session_(&session), path_(std::move(path)), automatic_(automatic) {}

  // As CacheFile::Load().
  void Load(std::optional<std::span<const Token>> prompt = {});
  void Save();

 private:
  template <class Work>
  void Use(const Work& work);

  Session* session_;
  std::string path_;
  bool automatic_;
  std::optional<CacheFile> file_;  // Made on first use, because its fingerprint takes time.
};

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_PROMPT_CACHE_H_
