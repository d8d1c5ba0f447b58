#include "ullm/generate/generate.h"

#include <algorithm>
#include <utility>

#include "ullm/base/error.h"
#include "ullm/generate/continuation.h"

namespace ullm {

std::vector<Token> EncodePrompt(const Tokenizer& tokenizer, std::string_view text) {
  const Vocabulary& vocabulary = tokenizer.vocabulary();
  std::vector<Token> tokens = tokenizer.Encode(text);
  if (vocabulary.bos != kNoToken && (vocabulary.add_bos || tokens.empty())) {
    tokens.insert(tokens.begin(), vocabulary.bos);
  }
  return tokens;
}

bool EndsText(const Tokenizer& tokenizer, Token token) {
  return token != kNoToken && (token == tokenizer.vocabulary().bos || tokenizer.IsEnd(token));
}

std::span<const Token> Rewind(Session& session, std::span<const Token> wanted) {
  if (wanted.empty()) return wanted;
  const auto seen = session.tokens();
  const auto news = std::mismatch(wanted.begin(), wanted.end() - 1, seen.begin(), seen.end()).first;
  session.Truncate(static_cast<size_t>(news - wanted.begin()));
  return {news, wanted.end()};
}

Outcome Generate(Session& session, const Tokenizer& tokenizer, Sampler& sampler,
                 std::span<const Token> prompt, const StopRules& rules,
                 const Callbacks& callbacks) {
  if (prompt.empty()) Fail(Fault::kArgument, "there is nothing to continue; give a prompt");
  const size_t room = session.context() - session.tokens().size();
  if (prompt.size() > room) {
    Fail(Fault::kContextFull, "the prompt has {} tokens, and the context has room for {}",
         prompt.size(), room);
  }

  Continuation continuation(session, tokenizer, sampler, rules, callbacks,
                            {.is_end = [&](Token token) { return EndsText(tokenizer, token); },
                             .starts_text = prompt.back() == tokenizer.vocabulary().bos,
                             .penalizes_prompt = true});
  continuation.Run(prompt);
  return std::move(continuation).Finish();
}

}  // namespace ullm
