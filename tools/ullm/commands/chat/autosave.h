#ifndef TOOLS_ULLM_COMMANDS_CHAT_AUTOSAVE_H_
#define TOOLS_ULLM_COMMANDS_CHAT_AUTOSAVE_H_

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "platform/platform.h"
#include "tools/ullm/commands/chat/history.h"
#include "ullm/chat/message.h"

namespace ullm::cli {

// Keeps a conversation on disk as it changes: in a named transcript, in the History, or nowhere.
class Autosave {
 public:
  Autosave() = default;
  explicit Autosave(std::string path) : path_(std::move(path)) {}
  explicit Autosave(History history) : history_(std::move(history)) {}

  // Reads `path`, which is the named transcript or one in the History. Later saves replace it.
  std::vector<Message> Resume(const std::string& path);

  // A failure is an Error for a named transcript. For the History it is a notice, given once.
  void Save(std::span<const Message> messages);

  // In the History, what was saved stays and the next save makes a new file.
  void StartNewConversation();

  const std::string& path() const { return path_; }  // Empty if there is no file yet.

 private:
  void Write(std::span<const Message> messages);

  std::optional<History> history_;
  std::string path_;
  std::optional<platform::FileStatus> status_;  // Of the file as it was last read or written here.
  std::vector<Message> saved_;
  bool has_failed_ = false;
};

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_CHAT_AUTOSAVE_H_
