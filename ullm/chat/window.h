#ifndef ULLM_CHAT_WINDOW_H_
#define ULLM_CHAT_WINDOW_H_

#include <span>
#include <vector>

#include "ullm/chat/layout.h"
#include "ullm/generate/request.h"
#include "ullm/model/session.h"

namespace ullm {

// The part of a conversation that is in a session's context: the system message and the last turns.
// It follows the conversation from one request to the next, so that old turns are dropped seldom,
// and those that stay are not read again.
class ChatWindow {
 public:
  // `layout` must outlive it.
  ChatWindow(const ChatLayout& layout, size_t context) : layout_(&layout), context_(context) {}

  // An Error unless `question` fits with the system message of `messages`, and no other.
  void Check(std::span<const Message> messages, const Message& question) const;

  // An Error unless the whole conversation fits.
  void CheckAllFit() const;

  // Takes the whole conversation, which need not be the same one as before.
  void Update(std::span<const Message> messages);

  // Adds the reply to the last message. `tokens` may be empty.
  void AddReply(std::string text, std::span<const Token> tokens);

  // If fewer than `room` tokens are left, drops old turns, here and from `session`. Returns how
  // many.
  size_t MakeRoom(size_t room, Session& session);

  // Empty if it is far too long for the context.
  std::vector<Token> Render() const { return Render(first_, messages_.size()); }

  const std::vector<Message>& messages() const { return messages_; }
  size_t forgotten_turns() const;

 private:
  std::vector<Token> Render(size_t first, size_t end) const;
  std::vector<size_t> TurnStarts() const;
  size_t EarliestStart(size_t budget) const;
  size_t CachedStart(std::span<const Token> cached) const;

  const ChatLayout* layout_;
  size_t context_;
  std::vector<Message> messages_;
  size_t first_ = 0;  // The first message in the window, apart from the system's.
};

}  // namespace ullm

#endif  // ULLM_CHAT_WINDOW_H_
