#ifndef ULLM_CHAT_CONVERSATION_H_
#define ULLM_CHAT_CONVERSATION_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/chat/old_layout.h"
#include "ullm/generate/generate.h"

namespace ullm::inline old {

// A chat on a session. Only what the session has not seen is evaluated, so the session may also be
// used for other things between turns, at the cost of reading the conversation again.
//
// When the context is outgrown the oldest turns leave it, though they stay in Transcript(). If a
// reply is cancelled before it begins, or throws, its question is left unanswered: Retry() answers
// it and Say() replaces it.
class Conversation {
 public:
  // `session` and `tokenizer` must outlive it.
  Conversation(Session& session, const Tokenizer& tokenizer, Layout layout);

  // Adds the user's message and generates the reply. A message that cannot fit, even with no other
  // turn, is an Error and changes nothing.
  Outcome Say(std::string_view message, Sampler& sampler, const StopRules& rules,
              const Callbacks& callbacks);

  // Answers the last message afresh. An Error if there is none.
  Outcome Retry(Sampler& sampler, const StopRules& rules, const Callbacks& callbacks);

  void SetSystem(std::string text);  // The turns stay.
  void Reset();                      // The system message stays.

  // Replaces everything. Messages that CheckTranscript() refuses change nothing.
  void Load(std::vector<Message> messages);
  std::vector<Message> Transcript() const;

  // The one that was set, or else the model's own.
  const std::string& system() const { return system_ ? *system_ : layout_.default_system(); }
  size_t turns() const { return (messages_.size() + 1) / 2; }
  size_t forgotten_turns() const { return forgotten_; }
  bool unanswered() const { return messages_.size() % 2 == 1; }
  size_t context_used() const;  // Tokens.

 private:
  std::vector<Message> WithSystem(std::span<const Message> messages) const;
  std::vector<Token> RenderFrom(size_t turn) const;
  void CheckFits(std::string_view message) const;
  bool ForgetOldTurns(size_t reply_size, const Callbacks& callbacks);
  std::vector<Token> Rewind(std::span<const Token> reply);
  Outcome Answer(Sampler& sampler, const StopRules& rules, const Callbacks& callbacks);
  void Record(const Outcome& reply);
  void DiscardTokens();

  Session* session_;
  const Tokenizer* tokenizer_;
  ChatLayout layout_;

  std::optional<std::string> system_;
  std::vector<Message> messages_;  // The user's and the assistant's, in turn.
  size_t forgotten_ = 0;           // Turns.

  // The turns that are not forgotten, with replies as they were generated, which is not always how
  // their text would be encoded. Empty when they have to be rendered again.
  std::vector<Token> tokens_;
  size_t turn_start_ = 0;   // Where the last turn begins in `tokens_`; 0 if unknown.
  size_t reply_start_ = 0;  // Likewise for its reply.
};

}  // namespace ullm::inline old

#endif  // ULLM_CHAT_CONVERSATION_H_
