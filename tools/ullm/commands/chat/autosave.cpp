#include "tools/ullm/commands/chat/autosave.h"

#include <algorithm>

#include "tools/console/console.h"
#include "ullm/base/error.h"
#include "ullm/chat/transcript.h"

namespace ullm::cli {

std::vector<Message> Autosave::Resume(const std::string& path) {
  path_ = path;
  status_ = platform::Status(path);
  if (status_ && (status_->size > 0 || status_->kind == platform::FileKind::kFolder)) {
    saved_ = LoadTranscript(path);
  }
  return saved_;
}

void Autosave::Save(std::span<const Message> messages) {
  const bool has_turns = !messages.empty() && messages.back().role != kSystemRole;
  if ((path_.empty() && !(history_ && has_turns)) || std::ranges::equal(messages, saved_)) return;
  try {
    Write(messages);
    has_failed_ = false;
  } catch (const Error& error) {
    if (!history_) throw;
    if (!std::exchange(has_failed_, true)) {
      PrintNotice(Format("this conversation is not being saved; use /save FILE. {}", error.what()));
    }
  }
}

void Autosave::StartNewConversation() {
  if (!history_) return;
  path_.clear();
  saved_.clear();
}

void Autosave::Write(std::span<const Message> messages) {
  // Two chats may have resumed one file. The second to save must not erase the first one's turns.
  const auto now = path_.empty() ? std::nullopt : platform::Status(path_);
  const bool was_changed =
      now && (!status_ || now->modified != status_->modified || now->size != status_->size);
  if (history_ && (path_.empty() || was_changed)) {
    path_ = history_->NewTranscript();
  } else if (was_changed) {
    const std::string original =
        std::exchange(path_, Format("{}.{}.json", path_, platform::ProcessId()));
    PrintNotice(Format("another program changed {}, so this chat is saved in {}", original, path_));
  }
  SaveTranscript(path_, messages,
                 {.permissions = platform::Permissions::kOwnerOnly, .keeps_tokens = true});
  status_ = platform::Status(path_);
  saved_.assign(messages.begin(), messages.end());
}

}  // namespace ullm::cli
