#ifndef TOOLS_ULLM_COMMANDS_CHAT_LOOP_H_
#define TOOLS_ULLM_COMMANDS_CHAT_LOOP_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/ullm/commands/chat/dialogue.h"
#include "tools/ullm/commands/chat/history.h"
#include "tools/ullm/common/options.h"

namespace ullm::cli {

// Where a chat keeps its state.
struct ChatFiles {
  Autosave transcript;
  PromptCache cache;
  std::optional<History> typed_lines;
};

// What /set can change.
Syntax SettingsSyntax();

// A file's text and a blank line, to go before a message. Unless it `may_be_empty`, an empty file
// gets a notice.
std::string ReadDocument(const Engine& engine, const std::string& path, bool may_be_empty = false);

// Answers each message and runs each slash command, until the input ends. The commands are in
// slash_commands.cpp.
class ChatLoop {
 public:
  // `settings` is every request but for its messages. The references must outlive the loop.
  ChatLoop(Engine& engine, Transcript chat, ChatFiles& files, Request settings, bool json_lines);

  // `documents` go before the first message.
  void Run(std::string documents, const std::optional<std::string>& first_message);

 private:
  struct SlashCommand {
    std::string_view name;
    std::string_view argument;  // As /help shows it; empty if it takes none.
    std::string_view help;
    void (ChatLoop::*run)(const std::string& argument);
  };
  static std::span<const SlashCommand> SlashCommands();

  void Greet();
  void Remember(const std::string& line);
  void Say(const std::string& message);
  std::unique_ptr<Generation> Start();
  void Reply(Generation& generation);
  Transcript AsTranscript() const { return {request_.messages, set_options_, envelope_}; }
  void SaveChanges();
  PromptTokens NextPromptStart() const;
  bool ReadAhead();
  void Remark(std::string_view text) const;  // Shown only at a terminal.

  // Returns false if `input` is a message.
  bool RunSlashCommand(const std::string& input);
  static std::optional<std::vector<Completion>> Complete(std::string_view text);
  void StartOver();
  void Retry(const std::string&);
  void Undo(const std::string&);
  void Reset(const std::string&);
  void Read(const std::string& name);
  void System(const std::string& text);
  void Set(const std::string& setting);
  void Save(const std::string& name);
  void Load(const std::string& name);
  void Stats(const std::string&);
  void Help(const std::string&);
  void Quit(const std::string&);

  Engine& engine_;
  ChatFiles& files_;
  Request request_;  // Its messages are the conversation.
  uint64_t seed_;
  std::vector<std::string> set_options_;  // These two are as in a Transcript.
  std::string envelope_;
  MessageReader reader_;
  ReplyPrinter printer_;

  std::string documents_;  // For the next message.
  std::optional<Outcome> last_reply_;
  std::optional<std::vector<Token>> ahead_;  // NextPromptStart(), while the user types.
  size_t read_ahead_tokens_;
  size_t forgotten_turns_ = 0;  // That the user has been told of.
  bool quitting_ = false;
};

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_CHAT_LOOP_H_
