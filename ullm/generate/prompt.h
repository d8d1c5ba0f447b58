// Getting a prompt into a session.
#ifndef ULLM_GENERATE_PROMPT_H_
#define ULLM_GENERATE_PROMPT_H_

#include <span>
#include <string_view>
#include <vector>

#include "ullm/generate/request.h"
#include "ullm/model/session.h"
#include "ullm/text/tokenizer.h"

namespace ullm {

// `text` as the start of a sequence: with BOS if the model uses one, or if there is nothing else.
std::vector<Token> EncodePrompt(const Tokenizer& tokenizer, std::string_view text);

// Whether free text stops at `token`. The story models end with BOS.
bool EndsText(const Tokenizer& tokenizer, Token token);

size_t SharedPrefix(std::span<const Token> a, std::span<const Token> b);

// Takes the session back to where it agrees with `wanted`, and returns what it then lacks. That is
// at least the last token, whose logits are needed.
std::span<const Token> Rewind(Session& session, std::span<const Token> wanted);

// Appends `tokens` a batch at a time, with progress. Returns how many were read before any
// cancellation. If `logits` is given and all were read, it gets those after the last.
size_t Prefill(Session& session, std::span<const Token> tokens, const Callbacks& callbacks,
               std::span<const float>* logits = nullptr);

}  // namespace ullm

#endif  // ULLM_GENERATE_PROMPT_H_
