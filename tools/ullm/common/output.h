// What several commands show and save.
#ifndef TOOLS_ULLM_COMMON_OUTPUT_H_
#define TOOLS_ULLM_COMMON_OUTPUT_H_

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tools/console/console.h"
#include "ullm/base/error.h"
#include "ullm/engine/engine.h"
#include "ullm/model/cache_file.h"

namespace ullm::cli {

// "1 turn", "2 turns"
std::string Count(size_t count, std::string_view noun);

// "altivec kernels, 2 threads"
std::string DescribeEngine(const Transformer& transformer);

// The counts and sizes of a model's weights.
struct TypeStats {
  TensorType type = TensorType::kF32;
  size_t tensors = 0;
  uint64_t weights = 0;
  uint64_t bytes = 0;
};

struct WeightStats {
  std::string name;              // Safe to print on one line.
  std::vector<TypeStats> types;  // Largest first.
  TypeStats total;
  uint64_t token_bytes = 0;  // Of weights, read to generate one token.
};

WeightStats CountWeights(const Checkpoint& checkpoint);

// Shows how far a long prompt has been read.
class PromptProgress {
 public:
  void Update(const Generation& generation);
  void Clear() { progress_.reset(); }

 private:
  std::optional<Progress> progress_;
};

// The message of `error`, followed by the option for its Setting if it has one.
std::string WithRemedy(const Error& error);

// What --json prints for a reply: one line, with its newline.
std::string JsonLine(const Outcome& outcome);

// An engine's CacheFile, with notices for the user. With an empty path it does nothing.
class PromptCache {
 public:
  // An `automatic` cache is one that the user did not name. A failure only turns it off.
  // `engine` must outlive this.
  PromptCache(Engine& engine, std::string path, bool automatic = false)
      : engine_(&engine), path_(std::move(path)), automatic_(automatic) {}

  // As CacheFile::Load().
  void Load(std::optional<std::span<const Token>> prompt = {});
  void Save();

 private:
  template <class Work>
  void Use(const Work& work);

  Engine* engine_;
  std::string path_;
  bool automatic_;
  std::optional<CacheFile> file_;  // Made on first use, because its fingerprint takes time.
};

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_OUTPUT_H_
