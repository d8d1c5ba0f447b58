#include "tools/ullm/common/status.h"

#include "ullm/base/format.h"

namespace ullm::cli {
namespace {

// An old machine takes seconds over a prompt of this length.
constexpr size_t kLongPrompt = 32;

}  // namespace

std::string Count(size_t count, std::string_view noun) {
  return Format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string DescribeEngine(const Session& session) {
  return Format("{} kernels, {}", session.kernels().name,
                Count(static_cast<size_t>(session.threads()), "thread"));
}

void PromptProgress::Update(size_t done, size_t total) {
  if (done == 0 && total >= kLongPrompt) progress_.emplace(Format("Reading {} tokens", total));
  if (done == total) Clear();
  if (progress_) progress_->Update(done, total);
}

}  // namespace ullm::cli
