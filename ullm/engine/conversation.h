#ifndef ULLM_ENGINE_CONVERSATION_H_
#define ULLM_ENGINE_CONVERSATION_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/engine/engine.h"

namespace ullm {

// A list of messages that grows a turn at a time, for callers that do not keep their own.
//
// If a reply is cancelled before it begins, or throws, its question is left unanswered: Retry()
// answers it and Say() replaces it.
class Conversation {
 public:
  explicit Conversation(Engine& engine) : engine_(&engine) {}  // `engine` must outlive it.

  // Adds the user's message and the reply. A message that cannot fit is an Error, and changes
  // nothing.
  Outcome Say(std::string_view message, const Request& request);

  // Answers the last message afresh. An Error if there is none.
  Outcome Retry(const Request& request);

  void Undo();                       // Takes back the last turn. An Error if there is none.
  void SetSystem(std::string text);  // The turns stay.
  void Reset() { messages_.resize(has_system() ? 1 : 0); }

  // Replaces everything. Messages that CheckTranscript() refuses change nothing.
  void Load(std::vector<Message> messages);

  // All of them, those that have left the context too.
  const std::vector<Message>& messages() const { return messages_; }

  // The one that was set, or else the model's own.
  const std::string& system() const;
  size_t turns() const { return (messages_.size() + (has_system() ? 0 : 1)) / 2; }
  bool unanswered() const { return !messages_.empty() && messages_.back().role == kUserRole; }
  size_t forgotten_turns() const { return Window().forgotten_turns(); }
  size_t context_used() const;  // Tokens.

 private:
  bool has_system() const { return !messages_.empty() && messages_.front().role == kSystemRole; }
  Outcome Answer(const Request& request);
  ChatWindow Window() const;

  Engine* engine_;
  std::vector<Message> messages_;
};

}  // namespace ullm

#endif  // ULLM_ENGINE_CONVERSATION_H_
