// From a request to the tokens that the model reads, by a chat template. All of this is pure.
#ifndef ULLM_CHAT_TEMPLATE_H_
#define ULLM_CHAT_TEMPLATE_H_

#include <span>
#include <string_view>
#include <vector>

#include "ullm/chat/jinja/jinja.h"
#include "ullm/chat/request.h"
#include "ullm/generate/generation.h"
#include "ullm/text/tokenizer.h"

namespace ullm {

// The source of the built-in template of that name, or else of the file at that path.
std::string ReadTemplate(const std::string& name_or_path);

// The template that `request` chooses, with its tools, variables and date. Nothing in a request
// ever becomes a control token. Both arguments must outlive it.
class ChatTemplate {
 public:
  ChatTemplate(const Tokenizer& tokenizer, const Request& request);

  // A conversation from its start. It ends by opening a reply, unless the last message is one.
  // Where the template refuses or drops a system message, that becomes the head of a user's turn.
  jinja::Text RenderText(std::span<const Message> messages) const;

  // The same as tokens, and how the reply is to be read. None if there are far more than `limit`.
  PromptTokens Render(std::span<const Message> messages, size_t limit = SIZE_MAX) const;

  void Check() const;       // An Error if it leaves out the user's messages.
  void CheckTools() const;  // An Error unless the model can be given tools, and its calls read.
  std::string DefaultSystemPrompt() const;  // Often empty.
  bool can_think() const;
  const Tokenizer& tokenizer() const { return tokenizer_; }

 private:
  jinja::Text Run(std::span<const Message> messages) const;
  jinja::Text TryRun(std::span<const Message> messages) const;
  bool Accepts(std::vector<Message> messages) const;
  void FindMarkers();

  const Tokenizer& tokenizer_;
  const Request& request_;
  std::string source_;
  jinja::Node program_;
  jinja::Members variables_;
  bool writes_messages_ = true;
  TextFormat format_;
  std::vector<std::string> markers_;  // Only the template's own text becomes one of these tokens.
};

// `text` as the start of a sequence: with BOS if the model uses one, or if there is nothing else.
// If it is `special`, it may spell control tokens, and gets no second BOS.
std::vector<Token> EncodePrompt(const Tokenizer& tokenizer, std::string_view text,
                                bool special = false);

// The texts of the last conversation, in order, with their lengths in tokens. They spare a long
// chat from being encoded again at each turn, and hold only for one tokenizer.
using TokenCounts = std::vector<std::pair<std::string, size_t>>;

// The prompt for a context of that many tokens, of which the reply has `written` already.
//
// The turns are replayed in order. Whenever they pass three quarters of the room, the oldest are
// dropped down to a quarter. So the cut stays put for many turns, and a cache stays good. The
// system prompt always stays, and documents go last. A text, or a last message, that does not fit
// is an Error, and a huge one is not encoded first.
PromptTokens Prompt(const Tokenizer& tokenizer, const Request& request, size_t context,
                    size_t written = 0, TokenCounts* counts = nullptr);

}  // namespace ullm

#endif  // ULLM_CHAT_TEMPLATE_H_
