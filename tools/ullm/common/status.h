// Wording and progress that several commands show on standard error.
#ifndef TOOLS_ULLM_COMMON_STATUS_H_
#define TOOLS_ULLM_COMMON_STATUS_H_

#include <optional>
#include <string>

#include "tools/console/console.h"
#include "ullm/model/session.h"

namespace ullm::cli {

// "1 turn", "2 turns"
std::string Count(size_t count, std::string_view noun);

// "altivec kernels, 2 threads"
std::string DescribeEngine(const Session& session);

// For Callbacks::on_progress: shows how far a long prompt has come.
class PromptProgress {
 public:
  void Update(size_t done, size_t total);
  void Clear() { progress_.reset(); }

 private:
  std::optional<Progress> progress_;
};

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMON_STATUS_H_
