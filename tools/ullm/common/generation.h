// What the commands that read and write text have in common.
#ifndef TOOLS_ULLM_COMMON_GENERATION_H_
#define TOOLS_ULLM_COMMON_GENERATION_H_

#include <optional>
#include <string>

#include "tools/console/options.h"
#include "tools/console/progress.h"
#include "ullm/generate/generate.h"

namespace ullm::cli {

inline constexpr Option kMaxTokens = {"", "--max-tokens", "N", "stop after N new tokens"};

// The help of each gives its value in `defaults`.
OptionGroup SamplingOptions(const SamplerOptions& defaults);
SamplerOptions ReadSamplerOptions(const Arguments& arguments, const SamplerOptions& defaults);
StopRules ReadStopRules(const Arguments& arguments);

// Errors name the model's file.
Tokenizer TokenizerOf(const Model& model);

void WarnUnlessUtf8(std::string_view source, bool is_utf8);

// A text file as its author saw it, whatever saved it. Warns if it is not UTF-8 or UTF-16.
std::string ReadTextFile(const std::string& path);

// "1 turn", "2 turns"
std::string Count(size_t count, std::string_view noun);

// "altivec kernels, 2 threads"
std::string DescribeEngine(const Session& session);

// What to do about a context that is too short, as the end of a message.
std::string ContextAdvice(const Session& session);

// For Callbacks::on_progress: shows how far a long prompt has come.
class PromptProgress {
 public:
  void Update(size_t done, size_t total);
  void Clear() { progress_.reset(); }

 private:
  std::optional<Progress> progress_;
};

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_GENERATION_H_
