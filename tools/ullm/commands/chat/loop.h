#ifndef TOOLS_ULLM_COMMANDS_CHAT_LOOP_H_
#define TOOLS_ULLM_COMMANDS_CHAT_LOOP_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/ullm/commands/chat/autosave.h"
#include "tools/ullm/commands/chat/message_reader.h"
#include "tools/ullm/commands/chat/reply_printer.h"
#include "tools/ullm/common/prompt_cache.h"
#include "ullm/engine/conversation.h"
#include "ullm/generate/json_schema/schema.h"

namespace ullm::cli {

struct ChatSettings {
  SamplerOptions sampling;
  StopRules stop;
  std::optional<JsonSchema> schema;
  bool json_lines = false;
};

// Where a chat keeps its state.
struct ChatFiles {
  Autosave transcript;
  PromptCache cache;
  std::optional<History> typed_lines;
};

// A file's text and a blank line, to go before a message.
std::string ReadDocument(const Engine& engine, const std::string& path);

// Answers each message and runs each slash command, until the input ends. The commands are in
// slash_commands.cpp.
class ChatLoop {
 public:
  // `conversation` is on `engine`. The references must outlive the loop.
  ChatLoop(Engine& engine, Conversation& conversation, ChatFiles& files, ChatSettings settings);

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
  void Reply(const std::optional<std::string>& message);
  bool ReadAhead();
  void Remark(std::string_view text) const;  // Shown only at a terminal.

  // Returns false if `input` is a message.
  bool RunSlashCommand(const std::string& input);
  static std::optional<std::vector<Completion>> Complete(std::string_view text);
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
  Conversation& conversation_;
  ChatFiles& files_;
  ChatSettings settings_;
  Sampler sampler_;
  MessageReader reader_;
  ReplyPrinter printer_;

  std::string documents_;  // For the next message.
  std::string envelope_;   // Of the transcript that /load read, for /save.
  std::optional<Outcome> last_reply_;
  size_t read_ahead_tokens_;
  size_t forgotten_unannounced_ = 0;  // Turns that were dropped while the user was typing.
  bool quitting_ = false;
};

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_CHAT_LOOP_H_
