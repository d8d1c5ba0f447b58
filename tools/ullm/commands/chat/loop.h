#ifndef TOOLS_ULLM_COMMANDS_CHAT_LOOP_H_
#define TOOLS_ULLM_COMMANDS_CHAT_LOOP_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tools/ullm/commands/chat/console.h"
#include "ullm/chat/conversation.h"

namespace ullm::cli {

// Answers each message and obeys each slash command, until the input ends.
class ChatLoop {
 public:
  // `conversation` is on `session`. Both must outlive the loop.
  ChatLoop(const Session& session, Conversation& conversation, Sampler sampler, StopRules rules);

  void Run(const std::optional<std::string>& first_message);

 private:
  struct SlashCommand {
    std::string_view name;
    std::string_view argument;  // As /help shows it; empty if it takes none.
    std::string_view help;
    void (ChatLoop::*obey)(const std::string& argument);
  };
  static std::span<const SlashCommand> SlashCommands();

  void Handle(const std::string& input);
  void Obey(std::string_view name, const std::string& argument);
  void Say(const std::string& message);
  void Conclude(Outcome reply);

  void Help(const std::string&);
  void Reset(const std::string&);
  void Retry(const std::string&);
  void System(const std::string& text);
  void Stats(const std::string&);
  void Save(const std::string& name);
  void Load(const std::string& name);
  void Quit(const std::string&);

  const Session& session_;
  Conversation& conversation_;
  Sampler sampler_;
  StopRules rules_;
  ChatConsole console_;
  std::optional<Outcome> last_reply_;
  bool quitting_ = false;
};

}  // namespace ullm::cli

#endif  // TOOLS_ULLM_COMMANDS_CHAT_LOOP_H_
