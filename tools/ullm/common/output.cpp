#include "tools/ullm/common/output.h"

#include <nlohmann/json.hpp>

#include "ullm/base/file.h"
#include "ullm/base/json.h"
#include "ullm/base/utf8.h"

namespace ullm::cli {
namespace {

// An old machine takes seconds over a prompt of this length.
constexpr size_t kLongPrompt = 32;

}  // namespace

std::string Count(size_t count, std::string_view noun) {
  return Format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string DescribeEngine(const Transformer& transformer) {
  return Format("{} kernels, {}", transformer.kernels().name,
                Count(static_cast<size_t>(transformer.threads()), "thread"));
}

void PromptProgress::Update(const Generation& generation) {
  const size_t unread = generation.unread();
  const size_t done = generation.outcome().prompt.tokens;
  if (unread == 0) return Clear();
  if (!progress_ && unread >= kLongPrompt) progress_.emplace(Format("Reading {} tokens", unread));
  if (progress_) progress_->Update(done, done + unread);
}

std::string WithRemedy(const Error& error) {
  switch (error.setting()) {
    case Setting::kTokenizer:
      return Format("{}; name the model's tokenizer with -z", error.what());
    case Setting::kChatLayout:
      return Format("{}; choose a layout with --template", error.what());
    case Setting::kContext:
      return Format("{}; --ctx sets the context's size", error.what());
    default:
      return error.what();
  }
}

std::string JsonLine(const Outcome& outcome) {
  return json::Dump({{"text", PrintableText(outcome.text)},
                     {"stop_reason", NameOf(outcome.reason)},
                     {"prompt_tokens", outcome.prompt_tokens},
                     {"cached_tokens", outcome.cached_tokens},
                     {"generated_tokens", outcome.tokens.size()},
                     {"passes", outcome.passes},
                     {"guessed", outcome.guessed}}) +
         '\n';
}

template <class Work>
void PromptCache::Use(const Work& work) {
  if (path_.empty()) return;
  if (!IsFolder(FolderOf(path_))) {
    if (automatic_) return;  // Saving the transcript reports this.
    Fail(Fault::kIo, "{}: cannot keep a prompt cache there: its folder does not exist", path_);
  }
  try {
    if (!file_) file_.emplace(path_, engine_->fingerprint());
    work(*file_);
  } catch (const Error& error) {
    if (!automatic_) throw;
    PrintNotice(Format("{}; going on without a prompt cache", error.what()));
    path_.clear();
  }
}

void PromptCache::Load(std::optional<std::span<const Token>> prompt) {
  Use([&](CacheFile& file) {
    const CacheLoad load = file.Load(engine_->cache(), prompt);
    if (load.state == CacheState::kStale || load.state == CacheState::kDamaged) {
      PrintNotice(Format("{}: {}, so this prompt cache will be rebuilt", path_, load.reason));
    }
  });
}

void PromptCache::Save() {
  Use([&](CacheFile& file) { file.Save(engine_->cache()); });
}

}  // namespace ullm::cli
