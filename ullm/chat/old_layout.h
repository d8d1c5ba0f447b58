// How each family of models expects a conversation to be written out.
#ifndef ULLM_CHAT_OLD_LAYOUT_H_
#define ULLM_CHAT_OLD_LAYOUT_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/chat/message.h"
#include "ullm/chat/old_template.h"
#include "ullm/text/tokenizer.h"

namespace ullm::inline old {

// Writes conversations as one model's tokens. No message ever becomes a control token.
//
// Turn by turn, with the replies' tokens kept as they were generated, a conversation is
//
//   Render({system, user}), reply, CloseReply(), NextTurn(user), reply, CloseReply(), ...
class ChatLayout {
 public:
  // `tokenizer` must outlive it. Llama 3.2 is told the date, which is taken from `unix_seconds`.
  ChatLayout(const Tokenizer& tokenizer, Layout layout, uint64_t unix_seconds);

  // A conversation from its start, BOS included. If the first message is not the system's, the
  // model's default stands in. If the last is the user's, the tokens end by opening a reply; if it
  // is the assistant's, by closing it.
  std::vector<Token> Render(std::span<const Message> messages) const;

  // What follows a closed reply: the user's message, and the opening of the next reply.
  std::vector<Token> NextTurn(std::string_view user) const;

  // What follows a reply's text, in place of whichever token ended it. Empty for kPlain.
  std::vector<Token> CloseReply() const;

  // Whether the model has finished its reply by giving `token`.
  bool EndsReply(Token token) const;

  // Whether a reply's first piece has a space before it that is no part of the reply. This is
  // Tokenizer::Decode()'s `starts_text`.
  bool ReplyStartsText() const { return layout_ == Layout::kLlama2; }

  Layout layout() const { return layout_; }
  const std::string& default_system() const { return default_system_; }  // Often empty.

 private:
  const Tokenizer* tokenizer_;
  Layout layout_;
  std::string default_system_;
  std::string dated_header_;
  Token end_of_turn_;
};

}  // namespace ullm::inline old

#endif  // ULLM_CHAT_OLD_LAYOUT_H_
