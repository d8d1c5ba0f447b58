// From a request to the tokens that the model reads. These functions are pure.
#ifndef ULLM_CHAT_PROMPT_H_
#define ULLM_CHAT_PROMPT_H_

#include <string_view>
#include <vector>

#include "ullm/chat/request.h"
#include "ullm/generate/generation.h"
#include "ullm/text/tokenizer.h"

namespace ullm {

// `text` as the start of a sequence: with BOS if the model uses one, or if there is nothing else.
// If it is `special`, it may spell control tokens, and gets no second BOS.
std::vector<Token> EncodePrompt(const Tokenizer& tokenizer, std::string_view text,
                                bool special = false);

// The prompt for a context of that many tokens, of which the reply has `written` already.
//
// The turns are replayed in order. Whenever they pass three quarters of the room, the oldest are
// dropped down to a quarter. So the cut stays put for many turns, and a cache stays good. The
// system prompt always stays, and documents go last. A text, or a last message, that does not fit
// is an Error, and a huge one is not encoded first.
PromptTokens Prompt(const Tokenizer& tokenizer, const Request& request, size_t context,
                    size_t written = 0);

// What the prompt begins with, however the last message goes on. It can be read ahead.
PromptTokens PromptStart(const Tokenizer& tokenizer, Request request, size_t context);

}  // namespace ullm

#endif  // ULLM_CHAT_PROMPT_H_
