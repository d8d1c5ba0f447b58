#include "tools/ullm/common/prompt_cache.h"

#include "tools/console/console.h"
#include "ullm/base/error.h"
#include "ullm/base/file.h"

namespace ullm::cli {

template <class Work>
void PromptCache::Use(const Work& work) {
  using platform::Permissions;
  if (path_.empty()) return;
  if (!IsFolder(FolderOf(path_))) {
    if (automatic_) return;  // Saving the transcript reports this.
    Fail(Fault::kIo, "{}: cannot keep a prompt cache there: its folder does not exist", path_);
  }
  try {
    if (!file_) {
      file_.emplace(path_, session_->model(),
                    automatic_ ? Permissions::kOwnerOnly : Permissions::kDefault);
    }
    work(*file_);
  } catch (const Error& error) {
    if (!automatic_) throw;
    PrintNotice(Format("{}; going on without a prompt cache", error.what()));
    path_.clear();
  }
}

void PromptCache::Load(std::optional<std::span<const Token>> prompt) {
  Use([&](const CacheFile& file) {
    const CacheLoad load = file.Load(*session_, prompt);
    if (load.state == CacheState::kStale || load.state == CacheState::kDamaged) {
      PrintNotice(Format("{}: {}, so this prompt cache will be rebuilt", path_, load.reason));
    }
  });
}

void PromptCache::Save() {
  Use([&](const CacheFile& file) { file.Save(*session_); });
}

}  // namespace ullm::cli
