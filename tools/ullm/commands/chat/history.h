#ifndef TOOLS_ULLM_COMMANDS_CHAT_HISTORY_H_
#define TOOLS_ULLM_COMMANDS_CHAT_HISTORY_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ullm/formats/checkpoint.h"

namespace ullm::cli {

// The folder, in the user's state folder, that holds past conversations, one prompt cache for each
// model, and the lines that were typed.
class History {
 public:
  // Empty if the user has no state folder. Nothing is created until something is saved.
  static std::optional<History> Of(const Checkpoint& model);

  // The model's conversation that was saved last.
  std::optional<std::string> LatestTranscript() const;

  // An unused path. Creates the folder, and deletes the oldest files that exceed its limits.
  std::string NewTranscript() const;

  std::string CachePath() const;

  std::vector<std::string> TypedLines() const;  // Oldest first.
  void SaveTypedLine(const std::string& line) const;

 private:
  History(std::string folder, std::string model)
      : folder_(std::move(folder)), model_(std::move(model)) {}

  void Prune() const;

  std::string folder_;
  std::string model_;  // The start of the names of this model's files.
};

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_CHAT_HISTORY_H_
