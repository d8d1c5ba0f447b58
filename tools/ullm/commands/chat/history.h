// What a chat keeps on disk.
#ifndef TOOLS_ULLM_COMMANDS_CHAT_HISTORY_H_
#define TOOLS_ULLM_COMMANDS_CHAT_HISTORY_H_

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "platform/platform.h"
#include "ullm/chat/transcript.h"
#include "ullm/engine/engine.h"

namespace ullm::cli {

// The folder, in the user's state folder, that holds past conversations, one prompt cache for each
// model, and the lines that were typed.
class History {
 public:
  // Empty if the user has no state folder. Nothing is created until something is saved.
  // `engine` must outlive it.
  static std::optional<History> Of(const Engine& engine);

  // The model's conversation that was saved last.
  std::optional<std::string> LatestTranscript() const;

  // An unused path. Creates the folder, and deletes the oldest caches that exceed its limit.
  std::string NewTranscript() const;

  std::string CachePath() const;

  std::vector<std::string> TypedLines() const;  // Oldest first.
  void SaveTypedLine(const std::string& line) const;
  void ForgetTypedLines(const Message& message) const;  // Those that gave this message.

 private:
  History(std::string folder, const Engine& engine)
      : folder_(std::move(folder)), engine_(&engine) {}

  std::string FileName() const;
  std::string SizedName() const;
  std::string OwnName() const {
    return Format("{}.{:08x}", FileName(), engine_->fingerprint() >> 32);
  }
  void PruneCaches() const;
  void WriteTypedLines(std::span<const std::string> lines) const;

  std::string folder_;
  const Engine* engine_;
};

// Keeps a conversation on disk as it changes: in a named transcript, in the History, or nowhere.
// It never replaces another conversation: that stays, and this one goes to a new file.
class Autosave {
 public:
  Autosave() = default;
  explicit Autosave(std::string name) : name_(std::move(name)) {}
  explicit Autosave(History history) : history_(std::move(history)) {}

  // Reads `path`, which is the named transcript or one in the History. Later saves replace it.
  Transcript Resume(const std::string& path);

  // Only if is_on(). A failure is an Error for a named transcript. For the History it is a notice,
  // given once.
  void Save(const Transcript& transcript);

  void StartNewConversation();

  bool is_on() const { return history_ || !name_.empty(); }
  const std::string& path() const { return path_; }  // Empty if there is no file yet.

 private:
  void Write(const Transcript& transcript);
  void ChooseNewPath(std::string_view reason);

  std::string name_;
  std::optional<History> history_;
  std::string path_;
  std::optional<platform::FileStatus> status_;  // Of the file as it was last read or written here.
  Transcript saved_;
  bool has_failed_ = false;
};

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_CHAT_HISTORY_H_
