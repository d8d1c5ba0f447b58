#ifndef ULLM_CHAT_LAYOUT_H_
#define ULLM_CHAT_LAYOUT_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ullm/chat/layout_table.h"
#include "ullm/chat/request.h"
#include "ullm/text/tokenizer.h"

namespace ullm {

class ChatTemplate;

std::string LayoutNames();  // "plain, chatml, ...", for help and errors.

// Writes conversations as one model's tokens. No message ever becomes a control token.
class ChatLayout {
 public:
  // `tokenizer` must outlive it. Some models are told the date, which comes from `unix_seconds`.
  // A name or a template that is unknown is an Error.
  ChatLayout(const Tokenizer& tokenizer, const ChatOptions& options, uint64_t unix_seconds);

  // A conversation from its start, BOS included. If the first message is not the system's, the
  // model's default stands in. If the last is the user's, the tokens end by opening a reply.
  std::vector<Token> Render(std::span<const Message> messages) const;

  // The same as text, to show or to compare.
  std::string RenderText(std::span<const Message> messages) const;

  TextFormat reply_format() const;

  std::string_view name() const { return spec_->name; }
  bool can_think() const { return !spec_->no_thinking.empty(); }
  const std::string& default_system() const { return default_system_; }  // Often empty.
  const Tokenizer& tokenizer() const { return *tokenizer_; }

 private:
  // The layout's own text, or a message's.
  struct Part {
    std::string text;
    bool trusted = false;
  };

  void Adopt(const LayoutSpec& spec, const ChatTemplate* source);
  bool Matches(const LayoutSpec& spec, const ChatTemplate& source);
  std::vector<Part> Parts(std::span<const Message> messages) const;
  Part Markup(std::string_view text) const;

  const Tokenizer* tokenizer_;
  bool thinks_;
  const LayoutSpec* spec_ = nullptr;
  bool opens_with_bos_ = false;
  std::string default_system_;
  std::string system_header_;
  std::vector<std::string> markers_;  // Such as <|im_end|> and [INST].
};

}  // namespace ullm

#endif  // ULLM_CHAT_LAYOUT_H_
